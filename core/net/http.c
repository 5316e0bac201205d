/* The client's lifetime, its pool of connections and what it remembers of servers. */
#include "core/base/text.h"
#include "core/net/http_state.h"
#include "core/net/s3_request.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { MOST_IDLE_CHANNELS = 128, CONNECTIONS_A_CHANNEL = 3, MOST_SERVERS = 256 };
enum { WANTED_DESCRIPTORS = 8192 };

struct http *http_new(struct io *io, struct error *err)
{
    struct http *http = allocate(1, sizeof *http, err);
    if (!http)
        return NULL;
    http->io = io;
    pthread_mutex_init(&http->lock, NULL);
    if (http_load_user_headers(http, err) && (http->s3 = s3_new(io, err)))
        return http;
    http_free(http);
    return NULL;
}

static void channel_free(struct http_channel *channel)
{
    curl_easy_cleanup(channel->easy[0]);
    curl_easy_cleanup(channel->easy[1]);
    curl_multi_cleanup(channel->multi);
    free(channel);
}

void http_free(struct http *http)
{
    if (!http)
        return;
    for (struct http_channel *next; http->idle; http->idle = next) {
        next = http->idle->next;
        channel_free(http->idle);
    }
    for (struct http_server *next; http->servers; http->servers = next) {
        next = http->servers->next;
        free(http->servers->origin);
        free(http->servers);
    }
    if (http->curl_started)
        curl_global_cleanup();
    s3_free(http->s3);
    buffer_free(&http->user_headers);
    free(http->trusted_origin);
    pthread_mutex_destroy(&http->lock);
    free(http);
}

static struct http_server *add_server(struct http *http, const char *origin)
{
    struct http_server *server =
        http->server_count < MOST_SERVERS ? calloc(1, sizeof *server) : NULL;
    if (!server || !(server->origin = strdup(origin))) {
        free(server);
        return &http->other_servers;
    }
    server->next = http->servers;
    http->servers = server;
    http->server_count++;
    return server;
}

struct http_server *http_server_of(struct http *http, const struct url *url)
{
    mutex_lock(&http->lock);
    struct http_server *server = http->servers;
    while (server && !text_is(server->origin, url->origin))
        server = server->next;
    if (!server)
        server = add_server(http, url->origin);
    mutex_unlock(&http->lock);
    return server;
}

static struct http_channel *channel_new(struct error *err)
{
    struct http_channel *channel = allocate(1, sizeof *channel, err);
    if (!channel)
        return NULL;
    channel->multi = curl_multi_init();
    if (!channel->multi) {
        free(channel);
        error_memory(err);
        return NULL;
    }
    curl_multi_setopt(channel->multi, CURLMOPT_MAXCONNECTS, (long)CONNECTIONS_A_CHANNEL);
    return channel;
}

/* A channel holds up to five descriptors, so the usual limit of 1,024 is too low for 256. */
static bool start_curl(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < WANTED_DESCRIPTORS) {
        limit.rlim_cur = limit.rlim_max < WANTED_DESCRIPTORS ? limit.rlim_max : WANTED_DESCRIPTORS;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

/* The channel that was used last comes first: its connection is the likeliest to be alive. */
struct http_channel *http_channel_take(struct http *http, struct error *err)
{
    mutex_lock(&http->lock);
    if (!http->curl_started)
        http->curl_started = start_curl();
    bool started = http->curl_started;
    struct http_channel *channel = http->idle;
    if (channel) {
        http->idle = channel->next;
        http->idle_count--;
    }
    mutex_unlock(&http->lock);
    if (started)
        return channel ? channel : channel_new(err);
    error_set(err, EIO, "libcurl could not start");
    return NULL;
}

void http_channel_return(struct http *http, struct http_channel *channel)
{
    mutex_lock(&http->lock);
    bool kept = http->idle_count < MOST_IDLE_CHANNELS;
    if (kept) {
        channel->next = http->idle;
        http->idle = channel;
        http->idle_count++;
    }
    mutex_unlock(&http->lock);
    if (!kept)
        channel_free(channel);
}
