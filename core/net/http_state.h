/* What the files of the HTTP client share. */
#pragma once

#include "core/base/request.h"
#include "core/net/http.h"

#include <curl/curl.h>

/* What is known of one origin. */
struct http_server {
    struct http_server *next;
    char *origin;
    atomic_bool answered;
    _Atomic int64_t usual_wait; /* the longest silence that a request tends to meet; 0: unknown */
};

/* The handles and open connections that serve one call at a time. */
struct http_channel {
    struct http_channel *next;
    CURLM *multi;
    CURL *easy[2];
};

struct http {
    struct io *io;
    struct buffer user_headers; /* each followed by a zero byte */
    struct s3 *s3;
    atomic_bool needs_bundle; /* the system's directory of certificates was not enough */
    atomic_int hedges;        /* second attempts in flight */

    pthread_mutex_t lock; /* for the rest */
    bool curl_started, trust_given;
    char *trusted_origin;
    struct http_channel *idle;
    int idle_count, server_count;
    struct http_server *servers, other_servers;
};

/* It lives as long as `http`. */
struct http_server *http_server_of(struct http *http, const struct url *url);

struct http_channel *http_channel_take(struct http *http, struct error *err);
void http_channel_return(struct http *http, struct http_channel *channel);

bool http_load_user_headers(struct http *http, struct error *err);
/* Whether the user's headers are meant for this origin. */
bool http_is_trusted(struct http *http, const struct url *url);

/* One request to one URL, which a redirect may have named. */
struct http_hop {
    struct http *http;
    const struct http_request *request;
    const struct url *url;
    struct http_server *server;
    struct http_channel *channel;
};

/* Sets all options but the callbacks. The caller frees `*headers`, also after a failure. */
bool http_prepare(const struct http_hop *hop, CURL *easy, struct curl_slist **headers,
                  struct error *err);

enum http_outcome {
    HTTP_ANSWERED,    /* with any status */
    HTTP_BROKEN,      /* the connection was lost */
    HTTP_UNREACHABLE, /* there was none */
    HTTP_UNTRUSTED,   /* the certificate was not accepted */
    HTTP_FAILED,      /* trying again cannot help */
};

/* Sends the request, and a GET again beside it if that stalls. Fills `err` unless it is answered.
 */
enum http_outcome http_exchange(struct request *req, const struct http_hop *hop,
                                struct http_reply *reply);
