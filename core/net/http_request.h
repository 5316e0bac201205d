/* What to ask of a server. All that it points to belongs to the caller. */
#pragma once

#include "core/net/http_range.h"
#include "core/net/url.h"

/* For AWS Signature Version 4. */
struct http_signer {
    const char *service, *region, *key, *secret;
    const char *token; /* may be empty */
};

enum http_audience {
    HTTP_WEB,      /* may get the user's headers and token */
    HTTP_AWS,      /* paths are literal */
    HTTP_METADATA, /* a service of this machine: no proxy and no redirect */
};

struct http_request {
    const char *method; /* NULL: GET. It must be safe to send twice. */
    const struct url *url;
    enum http_audience audience;
    const char *ca_bundle; /* the certificates to trust, unless `ca_file` is set; or NULL */
    /* The login, the signature and these headers go to the origin of `url` alone. */
    const char *const *headers; /* "Name: value", ended by NULL; or NULL */
    const struct http_signer *signer;
    const struct url *shortcut; /* where to start instead of `url`, which led there before */
    struct cursor body;         /* only with a method */
    struct http_range *range;   /* takes the body of a successful GET; else the reply does */
    size_t reply_limit;         /* 0: 1 MiB */
    int tries;                  /* 0: until the deadline */
    bool lasts_while_moving;    /* time in which bytes move does not count towards the deadline */
};
