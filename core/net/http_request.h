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
    HTTP_HUB,      /* has a token of its own */
    HTTP_METADATA, /* a service of this machine: no proxy and no redirect */
};

/* A server may count some requests apart from the rest. */
enum http_quota { HTTP_QUOTA_FILES, HTTP_QUOTA_API, HTTP_QUOTAS };

struct http_request {
    const char *method; /* NULL: GET. It must be safe to send twice. */
    const struct url *url;
    enum http_audience audience;
    enum http_quota quota;
    const char *ca_bundle; /* the certificates to trust, unless `ca_file` is set; or NULL */
    /* The login, the signature and these headers go to the origin of `url` alone. */
    const char *const *headers; /* "Name: value", ended by NULL; or NULL */
    const struct http_signer *signer;
    const struct url *shortcut; /* where to start instead of `url`, which led there before */
    struct cursor body;         /* only with a method */
    struct http_range *range;   /* takes the body of a successful GET; else the reply does */
    size_t reply_limit;         /* 0: 1 MiB */
    int tries;                  /* 0: until the deadline */
    bool stops_at_redirect;     /* and succeeds, with the reply's `location` */
    bool lasts_while_moving;    /* time in which bytes move does not count towards the deadline */
};
