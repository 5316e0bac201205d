/* Reads a copy of a mount's `.gopfs/heat.jsonl`: the frames that were read most. */
#pragma once

#include "core/video/properties.h"

struct hot_frames {
    int64_t video;
    struct frames frames;
};

/* The caller frees `items`, after a failure too. */
struct heat_list {
    struct hot_frames *items;
    size_t count, capacity;
};

/* Takes the lines about `source`, which holds `videos` videos. A `path` of "-" is standard input.
 * A file with lines, but none about the source, is an error. Errors name the file. */
bool heat_file_read(struct request *req, const char *path, const struct source *source,
                    int64_t videos, struct heat_list *out);
