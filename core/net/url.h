/* An http(s) URL as a person typed it, taken apart. Errors quote nothing of it. */
#pragma once

#include "core/base/error.h"

struct url {
    char *text;   /* to send: encoded, without user, password and fragment */
    char *origin; /* "scheme://host:port", in lower case */
    char *login;  /* "user:password", decoded, or NULL */
};

bool uri_is_http(const char *uri);

/* After a failure there is nothing to free. */
bool url_parse(const char *typed, struct url *out, struct error *err);
void url_free(struct url *url);

/* The URL as typed, without the parts that may be secret. The caller frees it. */
char *url_public_name(const char *typed, struct error *err);

/* The origin's "host:port". */
const char *url_authority(const struct url *url);
/* Whether the host is `name` or, if `name` starts with a dot, ends with it. `name` may have a port.
 */
bool url_has_host(const struct url *url, const char *name, size_t size);
