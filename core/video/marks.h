/* Whether a track's sync packets are its keyframes, as the container claims. A keyframe is much
 * larger than its neighbours, so the sizes tell which packets are worth a look. For a video that is
 * opening, and has its order. */
#pragma once

#include "core/io/read.h"

struct video;

/* A table may claim more packets than there is time for. This is ten hours of them. */
enum { MOST_SURVEYED = 1 << 20 };

struct marks {
    bool some_false, some_missing;
    bool refresh;    /* H.264: `dullest` starts an intra refresh */
    int64_t dullest; /* the sync packet after the first that looks least like a keyframe, or 0 */
};

/* It reads one packet's head at most, a few if that is cheap, or with `check_keyframes` that of
 * every sync packet. Of a codec whose headers tell nothing it decodes the packet instead. */
bool marks_probe(struct request *req, struct video *video, struct marks *out);

/* How many times a packet is the size of its larger neighbour. */
double marks_prominence(const struct video *video, int64_t packet);
/* Whether a sync packet is worth reading: that is cheap, or it looks little like a keyframe. */
bool marks_is_suspect(const struct video *video, int64_t sync);
/* Of the unmarked packets of at least `size` bytes, the one that stands out most; -1 if none does.
 */
int64_t marks_find_prominent(const struct video *video, int64_t size);
