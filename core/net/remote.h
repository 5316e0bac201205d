/* One object on a server, by http(s):// URL, or by the URI of an object store or the Hub. Calls
 * behave as http_call does. Thread-safe. Errors don't name the object, and are ENOENT, EACCES,
 * ESTALE, ETIMEDOUT, ECANCELED, ENOMEM, EINVAL or EIO. */
#pragma once

#include "core/net/http.h"

/* No I/O. It takes about 200 bytes, and twice the URI. */
struct remote *remote_new(struct io *io, const char *uri, struct error *err);
/* Takes NULL too. */
void remote_free(struct remote *remote);

/* For messages and JSON: no user, password or query. It lives as long as `remote`. */
const char *remote_name(const struct remote *remote);

/* Learns the version from a server that tells it on the way to the bytes, as the Hub does. Else it
 * sets the size to -1. */
bool remote_ask_version(struct request *req, struct remote *remote, struct remote_probe *probe);

/* Learns the version with one GET for the first or last `size` bytes (at least 1), which go to
 * `out`. A shorter object comes whole; it may be empty. */
bool remote_probe(struct request *req, struct remote *remote, enum source_edge edge, size_t size,
                  void *out, struct remote_probe *probe);

/* All of `range`, which lies within `version`, or an error: ESTALE if the object has changed or
 * is gone. After ETIMEDOUT or ECANCELED the first `arrived` bytes of `out` are good. After any
 * other failure that is 0. */
bool remote_read(struct request *req, struct remote *remote, const struct source_version *version,
                 struct range range, void *out, int64_t *arrived);
