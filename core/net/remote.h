/* One object on a server, by http(s):// URL or s3:// URI. Calls block, retry through faults, and
 * end by the thread's deadline or after the `timeout` option, whichever comes first. They count the
 * requests, bytes and retries in `io`. Thread-safe. Errors don't name the object, and are ENOENT,
 * EACCES, ESTALE, ETIMEDOUT, ECANCELED, ENOMEM, EINVAL or EIO. */
#pragma once

#include "core/io/source.h"

/* What all requests share: connections, headers and credentials. It belongs in `io->http`. It reads
 * `io->options` and the header file, starts no thread and opens no connection. */
struct http *http_new(struct io *io, struct error *err);
/* No call may be running. Takes NULL too. */
void http_free(struct http *http);

/* Names the one origin that gets the user's headers and bearer token: that of the first `uri` given
 * here, or none if that is no http(s) URL. Call it with what the user typed, or with a list's first
 * line, so that neither a URL inside the data nor the order of reads can choose it. Failing that,
 * the first remote_new of an http(s) URL does. */
void http_trust(struct http *http, const char *uri);

/* RETIRED: use the one of core/storage's scheme table. */
bool uri_is_remote(const char *uri);

/* No I/O. It takes about 200 bytes, and twice the URI. */
struct remote *remote_new(struct io *io, const char *uri, struct error *err);
/* Takes NULL too. */
void remote_free(struct remote *remote);

/* For messages and JSON: no user, password or query. It lives as long as `remote`. */
const char *remote_name(const struct remote *remote);

enum { REMOTE_TAG_SIZE = 256 };

struct remote_probe {
    /* `version.tag` points at `tag` below, or is NULL. Without Last-Modified, mtime is 0. */
    struct source_version version;
    char tag[REMOTE_TAG_SIZE];
    struct range range; /* the bytes that came */
};

/* Learns the version with one GET for the first or last `size` bytes (at least 1), which go to
 * `out`. A shorter object comes whole; it may be empty. */
bool remote_probe(struct request *req, struct remote *remote, enum source_edge edge, size_t size,
                  void *out, struct remote_probe *probe);

/* All of `range`, which lies within `version`, or an error: ESTALE if the object has changed or
 * is gone. After a failure, `out` holds nothing of use. */
bool remote_read(struct request *req, struct remote *remote, const struct source_version *version,
                 struct range range, void *out);
