/* Where a file's URL leads, kept in the cache so that reads go straight there. A server may sign
 * its redirect for the very range that it was asked for, so the way is found without one. Release
 * what these return with cache_release, after cache_forget if its target has failed. Thread-safe.
 */
#pragma once

#include "core/net/http.h"

struct redirect {
    struct cached cached;
    struct url target; /* all zeros if the URL leads nowhere else */
    int hops;          /* the redirects on the way */
    int64_t size;      /* of the file, if a Hub has told it; else -1 */
};

/* A file's URL, and how to call it. */
struct redirect_start {
    struct io *io;
    const struct url *url;
    bool is_hub; /* it comes from hub_url */
};

/* As http_call or hub_call, whichever fits. */
bool redirect_call(struct request *req, const struct redirect_start *start,
                   const struct http_request *request, struct http_reply *reply);

/* What is known, or NULL. No I/O. */
struct redirect *redirect_recall(const struct redirect_start *start);
/* What is known; or else it asks the server, once for all who wait. A `hops` of 0 is for a Hub,
 * which tells where the way ends. */
struct redirect *redirect_resolve(struct request *req, const struct redirect_start *start,
                                  int hops);
/* Keeps a target that a read was led to, if it can. It leaves the request's error alone. */
void redirect_remember(struct request *req, const struct redirect_start *start, const char *target,
                       int hops);
