/* The footer of a `.video` pack: where its videos and indexes lie, and which frame each row is.
 * Immutable, and shared through the cache. */
#pragma once

#include "core/io/read.h"

enum { PACK_NULL = -1, PACK_PLACEHOLDER = -2 };

struct pack_run {
    int64_t first_row, rows;
    int64_t video; /* or PACK_NULL, PACK_PLACEHOLDER */
    int64_t first_frame;
};

struct pack {
    struct cached cached;
    struct source *source;
    int64_t video_count, run_count, row_count;
    int64_t *video_offsets, *index_offsets; /* video_count + 1 of each */
    struct pack_run *runs;
};

/* Opens the source too. Release the pack with cache_release. */
struct pack *pack_open(struct request *req, struct source *source);
/* Whether an open source ends as a pack does, whatever its name. */
bool pack_detect(struct request *req, struct source *source, bool *is_pack);

/* The arguments are in range. A region borrows the pack's source; a video without an index has
 * one of length 0. */
struct region pack_video(const struct pack *pack, int64_t video);
struct region pack_index(const struct pack *pack, int64_t video);
const struct pack_run *pack_run_of(const struct pack *pack, int64_t row);

/* How to read a region from pack_index. While the pack's footer is in the cache, a small index
 * brings its neighbours along. It takes no I/O. */
struct read_hint pack_index_hint(const struct region *index);

/* For a row of a run that has a video. */
static inline int64_t pack_run_frame(const struct pack_run *run, int64_t row)
{
    return run->first_frame + (row - run->first_row);
}
