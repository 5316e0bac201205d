/* Turns some packets of a track into a standalone MP4: a header that we make, then ranges of the
 * track's `media`. No I/O. */
#pragma once

#include "core/container/track.h"

struct mp4_cut_request {
    const struct track *track;
    /* Some of the track's packets, in decode order and with the times that they have in the cut.
     * Each dts is the one before plus its duration; it may be later than its pts. A demuxer may
     * start at any that is `sync`, as the first must be. */
    const struct packet *packets;
    size_t count;
    /* Optional: where the caller keeps `packets`, from malloc. They are then used up, and the array
     * shrinks as the cut's tables grow. The caller frees what is left. */
    struct packet **spent;
    struct range shown;   /* the pts that the cut shows, on the track's time line */
    bool audio;           /* add what is heard meanwhile, if the track has audio */
    struct cursor prefix; /* goes in front of the first packet, as part of it */
};

/* A stretch of the file, which ends where the next one starts. */
struct extent {
    int64_t start;
    int64_t from; /* in the track's `media`, or in `made` */
    bool made;
};

struct mp4_cut {
    struct buffer made;
    struct extent *extents;
    size_t count, capacity;
    int64_t size;
};

/* Free the cut even if this fails. */
bool mp4_cut_make(const struct mp4_cut_request *request, struct mp4_cut *out, struct error *err);
void mp4_cut_free(struct mp4_cut *cut);

static inline int64_t mp4_cut_extent_size(const struct mp4_cut *cut, size_t extent)
{
    return (extent + 1 < cut->count ? cut->extents[extent + 1].start : cut->size) -
           cut->extents[extent].start;
}
