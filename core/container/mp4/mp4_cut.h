/* Turns selected samples into a standalone MP4: a header that we make, then ranges of the source.
 * No I/O. */
#pragma once

#include "core/container/mp4/movie.h"
#include "core/video/selection.h"

struct mp4_cut_request {
    const struct movie *movie;
    const struct order *order;
    struct selection selection;
    bool audio;
    bool seekable;        /* later sync samples without leading pictures may be marked as such */
    struct cursor prefix; /* goes in front of the first video sample, as part of it */
};

/* A stretch of the file, which ends where the next one starts. */
struct extent {
    int64_t start;
    int64_t from; /* in the source, or in `made` */
    bool made;
};

struct mp4_cut {
    struct buffer made;
    struct extent *extents;
    size_t count, capacity;
    int64_t size;
};

/* Free the slice even if this fails. */
bool mp4_cut_make(const struct mp4_cut_request *request, struct mp4_cut *out, struct error *err);
void mp4_cut_free(struct mp4_cut *slice);

static inline int64_t mp4_cut_extent_size(const struct mp4_cut *slice, size_t extent)
{
    return (extent + 1 < slice->count ? slice->extents[extent + 1].start : slice->size) -
           slice->extents[extent].start;
}
