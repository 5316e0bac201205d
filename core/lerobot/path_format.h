/* `data_path` and `video_path`: Python format strings that name a dataset's files. No I/O. */
#pragma once

#include "core/base/buffer.h"

/* In v2, `file` is the episode. */
struct file_number {
    int64_t chunk, file;
};

static inline bool file_number_equal(struct file_number a, struct file_number b)
{
    return a.chunk == b.chunk && a.file == b.file;
}

struct path_fields {
    bool is_v3; /* the numbers are chunk_index and file_index, or else episode_chunk and _index */
    struct file_number number;
    const char *video_key; /* NULL for a data file */
};

/* Appends the path. A field or a format that we don't know is EREFUSED. */
bool path_format(const char *format, const struct path_fields *fields, struct buffer *out,
                 struct error *err);
