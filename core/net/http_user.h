/* The user's headers and bearer token, and which servers get them. Thread-safe once loaded. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/request.h"
#include "core/net/url.h"

/* All zeros has no headers. */
struct http_user {
    struct buffer headers; /* each followed by a zero byte */
    pthread_mutex_t lock;  /* for the rest */
    bool trust_given;
    char *trusted_origin; /* may be NULL */
};

/* From `header_file`, which may be NULL, and $GOPFS_BEARER_TOKEN. Free it after a failure too. */
bool http_user_load(struct request *req, struct http_user *user, const char *header_file);
void http_user_free(struct http_user *user);

/* Trusts the origin of `uri`, if it has one. Only the first call counts. */
void http_user_trust(struct http_user *user, const char *uri);
/* Whether the headers are meant for this origin. $GOPFS_AUTH_HOSTS decides, if it is set. */
bool http_user_trusts(struct http_user *user, const struct url *url);
