/* The engine of `gopfs merge`: joins packs, or blob files, into one without re-encoding. */
#pragma once

#include "core/base/progress.h"
#include "core/io/io.h"

/* Where one input went. */
struct merged_input {
    const char *name; /* without secrets */
    int64_t first_row, rows;
    bool is_pack;
    int64_t first_video, videos;
    int64_t dropped; /* videos that no row refers to */
};

/* All of it is borrowed. */
struct merge_request {
    struct io *io;
    const char *const *inputs;
    size_t input_count; /* at least 1 */
    const char *output;
    bool force;

    struct progress progress;
    /* Is told of each input just before the output is committed, which a failure prevents. */
    bool (*report)(void *context, const struct merged_input *input, struct error *err);
    void *context;
};

/* The output appears whole or not at all. */
bool merge_files(struct request *req, const struct merge_request *how);
