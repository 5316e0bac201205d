/* The kinds of storage, by the scheme that starts a URI. A new kind is a row of the table in
 * scheme.c; for lists to take it, it needs a row in list_file.c too. */
#pragma once

#include "core/storage/folder.h"
#include "core/storage/sink.h"

struct scheme {
    bool (*matches)(const char *uri);
    bool remote;
    source_maker *source_new;
    /* As in storage.h, with `out` zeroed. NULL if the kind has no folders. */
    bool (*place_open)(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                       struct place *out);
    /* As output_new. Its errors name the URI. */
    struct sink *(*sink_new)(struct request *req, struct io *io, const char *uri, bool force);
    /* What is not there counts as removed. NULL if `sink_new` refuses everything. */
    bool (*remove)(struct request *req, struct io *io, const char *uri);
};

/* Text without a scheme is a local path. The kind of an unknown scheme refuses everything. */
const struct scheme *scheme_of(const char *uri);
