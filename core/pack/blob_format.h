/* The layout of a `.blob` file, and what its readers and its writer share. */
#pragma once

#include "core/pack/blob.h"

enum {
    BLOB_VERSION = 1, /* of a file, an array and a map */
    BLOB_FOOTER_SIZE = 5,
    BLOB_MOST_ROWS = INT32_MAX,

    BLOB_ENTRY_MAGIC = 1481511375,
    BLOB_HEAD_SIZE = 4,  /* of an entry: its magic */
    BLOB_TAIL_SIZE = 12, /* its length and checksum */
    BLOB_FRAME_SIZE = BLOB_HEAD_SIZE + BLOB_TAIL_SIZE,

    BLOB_ARRAY_MAGIC = 1094861634,
    BLOB_MAP_MAGIC = 1296188226,
    BLOB_LIST_HEAD_SIZE = 9, /* magic, version and count */
};

/* A stored length of -1 is BLOB_NULL, and -2 BLOB_PLACEHOLDER. */
struct blob_lengths {
    const char *noun; /* what one of them measures */
    struct cursor array;
    int64_t count, least;
    enum blob_kind last_kind; /* that is allowed */
};

/* Lays the stretches out from the start of `space`, which they need not fill, and adds their
 * memory to `*cost`. Free them even if this fails. */
bool blob_spans_read(const struct source *source, const struct blob_lengths *lengths,
                     struct range space, struct blob_spans *out, size_t *cost, struct error *err);
void blob_spans_free(struct blob_spans *spans);
