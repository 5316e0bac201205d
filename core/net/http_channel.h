/* The pool of libcurl's handles, and of the connections that they keep open. Thread-safe. After a
 * fork, the child's pool is empty. A channel holds up to five descriptors, so a program with many
 * readers needs more than the usual 1,024. */
#pragma once

#include "core/base/request.h"

#include <curl/curl.h>

/* Serves one call at a time: a request, and a hedge, which is a second attempt beside it. */
struct http_channel {
    struct http_channel_pool *pool;
    CURLM *multi;
    CURL *easy[2]; /* NULL until the holder makes them; the pool frees them */
    bool can_wake, wants_hedge;
    LIST_ENTRY(http_channel) link;
};

struct http_channel_pool *http_channel_pool_new(struct error *err);
/* Every channel must have been returned. Takes NULL too. */
void http_channel_pool_free(struct http_channel_pool *pool);

struct http_channel *http_channel_take(struct http_channel_pool *pool, struct error *err);
/* Its transfers and hedges must have ended. */
void http_channel_return(struct http_channel *channel);

/* Waits until libcurl has work, the time `until` has come, or the channel is woken. */
bool http_channel_wait(struct http_channel *channel, int64_t until, struct error *err);
/* Ends the wait under way, or else the next. It is safe in a signal handler. */
void http_channel_wake(void *channel);

/* Returns false if too many hedges are under way. The channel is then woken when one ends. */
bool http_channel_begin_hedge(struct http_channel *channel);
void http_channel_end_hedge(struct http_channel *channel);
