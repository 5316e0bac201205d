#include "core/net/aws/credential_cache.h"

#include "core/base/text.h"
#include "core/net/aws/provider_chain.h"

#include <assert.h>
#include <stdlib.h>

enum { RENEW_AHEAD_SECONDS = 300, RETRY_SECONDS = 10 };

struct credential_cache {
    struct io *io;
    struct fork_hook fork_hook;
    pthread_mutex_t lock; /* for the rest */
    struct condition renewed;
    struct aws_credentials current; /* none while its key is empty */
    int64_t renew_at;               /* by the wall clock, which goes on while a machine sleeps */
    int64_t doubt_at;               /* by clock_now: refusals before it are ignored */
    bool renewing, refused;
};

static void forget_renewal(void *context)
{
    struct credential_cache *cache = context;
    cache->renewing = false;
    cache->renewed = (struct condition){0};
}

struct credential_cache *credential_cache_new(struct io *io, struct error *err)
{
    struct credential_cache *cache = allocate(1, sizeof *cache, err);
    if (!cache)
        return NULL;
    cache->io = io;
    fork_hook_add(&cache->fork_hook, forget_renewal, cache);
    return cache;
}

void credential_cache_free(struct credential_cache *cache)
{
    if (!cache)
        return;
    assert(!cache->renewing);
    fork_hook_remove(&cache->fork_hook);
    free(cache);
}

static bool is_usable(const struct credential_cache *cache)
{
    const struct aws_credentials *current = &cache->current;
    return current->key[0] && !cache->refused && (!current->expiry || time(NULL) < current->expiry);
}

static bool is_due(const struct credential_cache *cache)
{
    return !is_usable(cache) || (cache->current.expiry && time(NULL) >= cache->renew_at);
}

/* While the old credentials still serve, a failure is only worth a warning, and the caller must be
 * left time for the request that it came with. */
static bool find_early(struct request *req, struct io *io, struct aws_credentials *out)
{
    int64_t outer = request_limit(req, (req->deadline - clock_now()) / 3);
    bool ok = aws_credentials_find(req, io, out);
    req->deadline = outer;
    if (!ok && !request_is_cancelled(req))
        log_warning(&io->log, "cannot renew the AWS credentials yet: %s", req->error.text);
    return ok;
}

static void store(struct credential_cache *cache, const struct aws_credentials *found)
{
    cache->current = *found;
    cache->refused = false;
    cache->renew_at = found->expiry - min64(RENEW_AHEAD_SECONDS, (found->expiry - time(NULL)) / 2);
}

/* Called with the lock, which it lets go meanwhile. `found` is scratch space. */
static bool renew(struct request *req, struct credential_cache *cache,
                  struct aws_credentials *found)
{
    bool early = is_usable(cache);
    cache->renewing = true;
    mutex_unlock(&cache->lock);
    bool ok;
    if (early)
        ok = find_early(req, cache->io, found);
    else
        ok = aws_credentials_find(req, cache->io, found);
    mutex_lock(&cache->lock);
    cache->renewing = false;
    condition_broadcast(&cache->renewed);

    if (ok) {
        store(cache, found);
        return true;
    }
    /* The provider did nothing wrong, so the next caller asks it at once. */
    if (request_is_cancelled(req))
        return request_check(req);
    cache->renew_at = time(NULL) + RETRY_SECONDS;
    return is_usable(cache);
}

/* Called with the lock. */
static bool make_usable(struct request *req, struct credential_cache *cache,
                        struct aws_credentials *scratch)
{
    while (cache->renewing && !is_usable(cache))
        if (!request_wait(req, &cache->renewed, &cache->lock))
            return false;
    if (cache->renewing || !is_due(cache))
        return true;
    return renew(req, cache, scratch);
}

bool credential_cache_get(struct request *req, struct credential_cache *cache,
                          struct aws_credentials *out)
{
    mutex_lock(&cache->lock);
    bool ok = make_usable(req, cache, out);
    if (ok)
        *out = cache->current;
    mutex_unlock(&cache->lock);
    return ok;
}

void credential_cache_reject(struct credential_cache *cache, const struct aws_credentials *refused)
{
    mutex_lock(&cache->lock);
    /* Credentials that are simply wrong must not cost a search for each request. */
    if (text_is(cache->current.key, refused->key) &&
        text_is(cache->current.token, refused->token) && clock_now() >= cache->doubt_at) {
        cache->refused = true;
        cache->doubt_at = clock_now() + SECONDS(1);
    }
    mutex_unlock(&cache->lock);
}
