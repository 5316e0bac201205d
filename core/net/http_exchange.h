/* One request on the wire, without redirects or retries. When a GET falls silent for unusually
 * long, a second attempt races it, and the first to bring a byte of the body ends the other: only
 * one ever writes. */
#pragma once

#include "core/io/io.h"
#include "core/net/http_channel.h"
#include "core/net/http_request.h"

/* What exchanges have learnt of one origin. All zeros is nothing. Threads share it. */
struct http_server {
    atomic_bool answered;
    _Atomic int64_t usual_wait; /* the longest silence that a request tends to meet; 0: unknown */
    _Atomic int64_t renews_at[HTTP_QUOTAS]; /* until when a quota is used up, by clock_now */
};

/* One request to one URL, which a redirect may have named. */
struct http_hop {
    struct io *io;
    const struct http_request *request;
    const struct url *url;
    struct http_server *server;
    struct http_channel *channel;
    struct cursor user_headers; /* each followed by a zero byte; empty unless they are for `url` */
    bool needs_bundle;          /* the system's directory of certificates is not enough */
};

enum http_outcome {
    HTTP_ANSWERED,    /* with any status */
    HTTP_BROKEN,      /* the connection was lost */
    HTTP_UNREACHABLE, /* there was none */
    HTTP_UNTRUSTED,   /* the certificate was not accepted */
    HTTP_FAILED,      /* trying again cannot help */
};

/* Sets the error unless it is answered. `reply` must be all zeros, and the caller frees it. With
 * `lasts_while_moving`, the deadline moves. */
enum http_outcome http_exchange(struct request *req, const struct http_hop *hop,
                                struct http_reply *reply);
