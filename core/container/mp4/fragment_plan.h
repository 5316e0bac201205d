/* Divides a remote fragmented file into stretches that can be walked at the same time: by its index
 * if it has one, and else evenly. */
#pragma once

#include "core/container/mp4/fragment_walk.h"
#include "core/pack/keyframes.h"

/* It ends where the next one starts. */
struct fragment_stretch {
    int64_t start;
    int64_t search_end; /* if no box is known to start there, how far to search for one; else 0 */
    int64_t lead;       /* the bytes before its first box that may be of the same fragment */
};

struct fragment_plan {
    struct fragment_stretch *stretches; /* in order */
    size_t count, capacity;
};

/* Takes `scout` from the end of the moov through the first fragment. The plan is for what follows
 * that and `from`. `stored` is the video's keyframe index, or NULL. Free `stretches` in any case.
 */
bool fragment_plan_make(struct request *req, struct fragment_walk *scout,
                        const struct keyframes *stored, int64_t from, struct fragment_plan *out);
