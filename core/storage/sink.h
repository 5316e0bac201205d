/* Where an output's bytes go. Each kind of storage puts a `struct sink` first in its own state.
 * Only the errors of making one name it. */
#pragma once

#include "core/io/source.h"

struct sink {
    const struct sink_kind *kind;
    const char *name; /* for messages: no secrets */
    int file;         /* a descriptor whose position is the end, or -1 */
};

struct sink_kind {
    bool (*write)(struct request *req, struct sink *sink, const void *data, size_t size);
    bool (*replaces)(const struct sink *sink, const struct source *source);
    bool (*commit)(struct request *req, struct sink *sink);
    /* Discards what was not committed. */
    void (*free)(struct sink *sink);
};

struct sink *sink_of_file(const char *path, bool force, struct error *err);
struct sink *sink_of_s3(struct request *req, struct io *io, const char *uri, bool force);
