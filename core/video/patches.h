/* Which frames to re-encode so that some GOPs are replaced and all others still decode. */
#pragma once

#include "core/video/video.h"

/* Ascending and apart. All zeros is none; the caller frees `items`. */
struct patches {
    struct frames *items;
    size_t count, capacity;
    bool open_ends; /* some patch is followed by a keyframe that is no IDR */
};

struct patch_request {
    const struct frames *wanted; /* in any order; an `end` of -1 is the video's */
    size_t count;
    int64_t short_enough; /* GOPs of up to this many frames stay */
    bool to_idr;          /* each patch goes on until an IDR follows it */
};

/* Covers the GOPs of the wanted frames, except an open GOP's keyframe: frames of the GOP before
 * refer to it. Frames that are out of range are ENOENT. */
bool patches_plan(struct video *video, const struct patch_request *request, struct patches *out,
                  struct error *err);
