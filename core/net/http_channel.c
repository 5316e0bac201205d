#include "core/net/http_channel.h"

#include "core/base/numbers.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>

enum { MOST_IDLE_CHANNELS = 128, CONNECTIONS_A_CHANNEL = 3 };
/* When very many requests are late at once, more of them would only add to the load. */
enum { MOST_HEDGES = 32 };
enum { LONGEST_WAIT_WITHOUT_WAKING_MS = 50 };

struct http_channel_pool {
    pthread_mutex_t lock;
    /* The channel that was used last comes first: its connection is the likeliest to be alive. */
    LIST_HEAD(, http_channel) idle;
    LIST_HEAD(, http_channel) wanting_hedge;
    int idle_count, hedges;
    struct fork_hook fork_hook;
};

/* libcurl is never cleaned up: the program may use it too, and a name lookup may still run. */
static bool curl_started;

static void start_curl_once(void)
{
    curl_started = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

static bool start_curl(struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl_once);
    if (curl_started)
        return true;
    /* A moment without memory must not rule out the network for good. */
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(err, EIO, "libcurl could not start");
    return true;
}

static void channel_free(struct http_channel *channel)
{
    curl_easy_cleanup(channel->easy[0]);
    curl_easy_cleanup(channel->easy[1]);
    curl_multi_cleanup(channel->multi);
    free(channel);
}

static struct http_channel *channel_new(struct http_channel_pool *pool, struct error *err)
{
    if (!start_curl(err))
        return NULL;
    struct http_channel *channel = allocate(1, sizeof *channel, err);
    if (!channel)
        return NULL;
    channel->pool = pool;
    channel->multi = curl_multi_init();
    if (!channel->multi) {
        free(channel);
        error_memory(err);
        return NULL;
    }
    curl_multi_setopt(channel->multi, CURLMOPT_MAXCONNECTS, (long)CONNECTIONS_A_CHANNEL);
    /* Short of descriptors, libcurl silently does without those that wake a wait. */
    channel->can_wake = curl_multi_wakeup(channel->multi) == CURLM_OK;
    return channel;
}

/* They are not freed, since that would send TLS alerts on the parent's connections. */
static void abandon_channels(void *context)
{
    struct http_channel_pool *pool = context;
    LIST_INIT(&pool->idle);
    LIST_INIT(&pool->wanting_hedge);
    pool->idle_count = 0;
    pool->hedges = 0;
}

struct http_channel_pool *http_channel_pool_new(struct error *err)
{
    struct http_channel_pool *pool = allocate(1, sizeof *pool, err);
    if (pool)
        fork_hook_add(&pool->fork_hook, abandon_channels, pool);
    return pool;
}

static struct http_channel *take_idle(struct http_channel_pool *pool)
{
    mutex_lock(&pool->lock);
    struct http_channel *channel = LIST_FIRST(&pool->idle);
    if (channel) {
        LIST_REMOVE(channel, link);
        pool->idle_count--;
    }
    mutex_unlock(&pool->lock);
    return channel;
}

void http_channel_pool_free(struct http_channel_pool *pool)
{
    if (!pool)
        return;
    assert(pool->hedges == 0 && LIST_EMPTY(&pool->wanting_hedge));
    fork_hook_remove(&pool->fork_hook);
    while (pool->idle_count > 0)
        channel_free(take_idle(pool));
    free(pool);
}

struct http_channel *http_channel_take(struct http_channel_pool *pool, struct error *err)
{
    struct http_channel *channel = take_idle(pool);
    if (channel)
        return channel;
    return channel_new(pool, err);
}

/* The caller holds the pool's lock. */
static void set_wants_hedge(struct http_channel *channel, bool wants)
{
    if (channel->wants_hedge == wants)
        return;
    channel->wants_hedge = wants;
    if (wants)
        LIST_INSERT_HEAD(&channel->pool->wanting_hedge, channel, link);
    else
        LIST_REMOVE(channel, link);
}

void http_channel_return(struct http_channel *channel)
{
    struct http_channel_pool *pool = channel->pool;
    mutex_lock(&pool->lock);
    set_wants_hedge(channel, false);
    bool kept = channel->can_wake && pool->idle_count < MOST_IDLE_CHANNELS;
    if (kept) {
        LIST_INSERT_HEAD(&pool->idle, channel, link);
        pool->idle_count++;
    }
    mutex_unlock(&pool->lock);
    if (!kept)
        channel_free(channel);
}

bool http_channel_wait(struct http_channel *channel, int64_t until, struct error *err)
{
    int64_t longest = MILLISECONDS(channel->can_wake ? INT_MAX : LONGEST_WAIT_WITHOUT_WAKING_MS);
    int64_t left = divide_up(clamp64(until - clock_now(), 0, longest), MILLISECONDS(1));
    if (curl_multi_poll(channel->multi, NULL, 0, (int)left, NULL) != CURLM_OK)
        return error_set(err, EIO, "cannot wait for the network");
    return true;
}

void http_channel_wake(void *channel)
{
    curl_multi_wakeup(((struct http_channel *)channel)->multi);
}

bool http_channel_begin_hedge(struct http_channel *channel)
{
    struct http_channel_pool *pool = channel->pool;
    mutex_lock(&pool->lock);
    bool allowed = pool->hedges < MOST_HEDGES;
    if (allowed)
        pool->hedges++;
    set_wants_hedge(channel, !allowed);
    mutex_unlock(&pool->lock);
    return allowed;
}

/* It wakes all, since any one of them may have been answered meanwhile. */
void http_channel_end_hedge(struct http_channel *channel)
{
    struct http_channel_pool *pool = channel->pool;
    mutex_lock(&pool->lock);
    assert(pool->hedges > 0);
    pool->hedges--;
    while (!LIST_EMPTY(&pool->wanting_hedge)) {
        struct http_channel *waiter = LIST_FIRST(&pool->wanting_hedge);
        set_wants_hedge(waiter, false);
        http_channel_wake(waiter);
    }
    mutex_unlock(&pool->lock);
}
