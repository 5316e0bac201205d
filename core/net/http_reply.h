/* What a server answered, and what that means. All zeros is no answer. */
#pragma once

#include "core/base/buffer.h"

struct http_reply {
    int status;            /* 0 if none came */
    struct buffer headers; /* "Name: value", each followed by a zero byte */
    struct buffer body;    /* unless it went to a range */
    char code[64];         /* S3's error code, or empty */
    char *location;        /* the absolute URL that a redirect names, or NULL */
    int redirects;         /* how many the call met */
    bool in_doubt; /* a try of the call failed in such a way that it may have been carried out */
};

void http_reply_free(struct http_reply *reply);

/* Takes a line of the head, as it came. A status line starts the head afresh. */
bool http_reply_add_line(struct http_reply *reply, const char *line, size_t size,
                         struct error *err);
/* Call it once the body is there. */
void http_reply_find_code(struct http_reply *reply);

/* A header's value, or NULL. */
const char *http_reply_header(const struct http_reply *reply, const char *name);

static inline bool http_reply_is_success(const struct http_reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

/* The seconds until the server takes requests again, by its RateLimit header; or 0. */
int64_t http_reply_quota_wait(const struct http_reply *reply);
/* Whether the same request may well succeed later. */
bool http_reply_is_transient(const struct http_reply *reply);
/* Fails with the errno that fits the status. Of the server's words, it quotes the code alone: the
 * rest may repeat the request's secrets. */
bool http_reply_check(const struct http_reply *reply, struct error *err);
