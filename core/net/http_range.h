/* A range of one version of an object, on its way into the caller's memory. It may come in several
 * replies, each of which must prove to continue the same version. For one thread at a time. */
#pragma once

#include "core/io/source.h"
#include "core/net/http_reply.h"

enum { REMOTE_TAG_SIZE = 256 };

/* What the first reply tells of an object. */
struct remote_probe {
    /* `version.tag` points at `tag` below, or is NULL. Without Last-Modified, mtime is 0. */
    struct source_version version;
    char tag[REMOTE_TAG_SIZE];
    struct range range; /* the bytes that came */
};

struct http_range {
    uint8_t *out;
    const struct source_version *version; /* NULL until a probe's first reply */
    struct range wanted;        /* until then: the first or, if negative, the last bytes */
    struct remote_probe *probe; /* takes what that reply tells */
    int64_t filled;
    struct range coming; /* what is left of the current reply */
    bool unsupported;    /* the failure is that the server did not serve the range as asked */
};

/* `wanted` is not empty, and lies within `version`. */
struct http_range http_range_of(const struct source_version *version, struct range wanted,
                                void *out);
/* The first or last `size` bytes, at least 1, of whatever version there is. */
struct http_range http_range_of_edge(enum source_edge edge, size_t size, void *out,
                                     struct remote_probe *probe);

/* Appends the headers that ask for what is missing, each followed by a zero byte. */
void http_range_ask(const struct http_range *range, struct buffer *headers);
/* Checks the head of a successful reply, before its body is written. */
bool http_range_begin(struct http_range *range, const struct http_reply *reply, struct error *err);
bool http_range_write(struct http_range *range, const void *data, size_t size, struct error *err);
bool http_range_is_full(const struct http_range *range);

/* An ETag in the form that a version holds, or NULL for none. One that can't be sent back in a
 * header gives way to a weak one made from it. */
const char *http_tag(const char *etag, char out[REMOTE_TAG_SIZE]);
