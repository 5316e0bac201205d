/* URLs as people type them. url_split finds their parts without changing a byte, for names and
 * listings. url_parse makes one fit to send, and has libcurl say which server it names, so that
 * the server that is trusted is the one that is reached. Errors quote nothing of a URL. */
#pragma once

#include "core/base/error.h"

/* A stretch of the text that was split. No zero byte need follow it. */
struct url_span {
    const char *text;
    size_t size;
};

/* scheme://login@host/path?query#fragment. A part that is missing is empty, where it would be. */
struct url_parts {
    struct url_span scheme; /* with its "://" */
    struct url_span login;  /* with its '@' */
    struct url_span host;   /* with its port; of S3, the bucket */
    struct url_span path;   /* with its first slash */
    struct url_span query;  /* with its '?' */
};

/* Takes any text, and checks nothing. Only http(s) URLs have a login, a query or a fragment: in an
 * s3:// URI, all after the bucket is the path. Text without a scheme is a path as a whole. */
struct url_parts url_split(const char *uri);

/* Whether `uri` starts with http:// or https://, in any letter case. */
bool uri_is_http(const char *uri);

/* The URL as typed, without the parts that may be secret. The caller frees it. */
char *url_public_name(const char *typed, struct error *err);

struct url {
    char *text;   /* to send: encoded, without user, password and fragment */
    char *origin; /* "scheme://host:port", in lower case */
    char *login;  /* "user:password", decoded, or NULL */
};

/* For http(s) URLs. Spaces and accents get escapes, and escapes stay as they are. After a failure
 * there is nothing to free. */
bool url_parse(const char *typed, struct url *out, struct error *err);
/* The same for a service's address, which is https:// unless it says otherwise. It leaves out
 * blanks around it, a query and last slashes. */
bool url_parse_endpoint(const char *typed, struct url *out, struct error *err);
/* Takes all zeros too, and leaves that. */
void url_free(struct url *url);

/* The origin's "host:port". */
const char *url_authority(const struct url *url);
/* Whether the host is `name` or, if `name` starts with a dot, ends with it. `name` may have a
 * port. */
bool url_has_host(const struct url *url, const char *name, size_t size);
