/* A range of one version of an object, on its way into the caller's memory. It may come in several
 * replies, each of which must prove to continue the same version. For one thread at a time. */
#pragma once

#include "core/net/http_reply.h"
#include "core/net/remote.h"

struct http_range {
    uint8_t *out;
    const struct source_version *version; /* NULL until a probe's first reply */
    struct range range;         /* until then: the first or, if negative, the last bytes */
    struct remote_probe *probe; /* takes what that reply tells */
    int64_t filled;
    struct range coming; /* what is left of the current reply */
    bool unsupported;    /* the failure is that the server did not serve the range as asked */
};

struct http_range http_range_of(const struct source_version *version, struct range range,
                                void *out);
struct http_range http_range_of_edge(enum source_edge edge, size_t size, void *out,
                                     struct remote_probe *probe);

/* Appends the headers that ask for what is missing, each followed by a zero byte. */
void http_range_ask(const struct http_range *slice, struct buffer *headers);
/* Checks the head of a successful reply, before its body is written. */
bool http_range_begin(struct http_range *slice, const struct http_reply *reply, struct error *err);
bool http_range_write(struct http_range *slice, const void *data, size_t size, struct error *err);
bool http_range_is_full(const struct http_range *slice);

/* An ETag in the form that a version holds, or NULL for none. One that can't be sent back in a
 * header gives way to a weak one made from it. */
const char *http_tag(const char *etag, char out[REMOTE_TAG_SIZE]);
