/* Where an output's bytes go. Each kind of storage puts a `struct sink` first in its own state. For
 * one thread at a time. The errors of its operations don't name it. */
#pragma once

#include "core/io/source.h"

struct sink {
    const struct sink_ops *ops;
    const char *name; /* for messages: no secrets */
    int file;         /* a descriptor whose position is the end, or -1 */
};

/* As in output.h. After a failure, `commit` is not called. */
struct sink_ops {
    bool (*write)(struct request *req, struct sink *sink, const void *data, size_t size);
    bool (*replaces)(const struct sink *sink, const struct source *source);
    bool (*commit)(struct request *req, struct sink *sink);
    /* Discards what was not committed. */
    void (*free)(struct sink *sink);
};
