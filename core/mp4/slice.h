/* Turns selected samples into a standalone MP4: a header that we make, then ranges of the source.
 * No I/O. */
#pragma once

#include "core/mp4/movie.h"
#include "core/mp4/selection.h"

struct slice_request {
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

struct slice {
    struct buffer made;
    struct extent *extents;
    size_t count, capacity;
    int64_t size;
};

/* Free the slice even if this fails. */
bool slice_make(const struct slice_request *request, struct slice *out, struct error *err);
void slice_free(struct slice *slice);

static inline int64_t slice_extent_size(const struct slice *slice, size_t extent)
{
    return (extent + 1 < slice->count ? slice->extents[extent + 1].start : slice->size) -
           slice->extents[extent].start;
}
