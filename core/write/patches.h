/* Which frames to re-encode so that some GOPs are replaced and all others still decode. */
#pragma once

#include "core/video/video.h"

/* Ascending and apart. All zeros is none; the caller frees `items`. */
struct patches {
    struct frames *items;
    size_t count, capacity;
    bool widened; /* beyond the wanted GOPs */
};

struct patch_request {
    const struct frames *wanted; /* in any order; an `end` of -1 is the video's */
    size_t count;
    int64_t short_enough; /* GOPs of up to this many frames stay */
};

/* Covers the GOPs of the wanted frames, except an open GOP's keyframe: frames of the GOP before
 * refer to it. H.264 can resume only at an IDR, so there a patch goes on until one follows. Frames
 * that are out of range are ENOENT. */
bool patches_plan(struct request *req, struct video *video, const struct patch_request *request,
                  struct patches *out);
