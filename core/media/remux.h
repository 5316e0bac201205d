/* Stream-copies a video of any allowed container into a plain MP4 or QuickTime file: its first
 * video stream, and its first audio stream where the file can hold that too. */
#pragma once

#include "core/io/source.h"

/* How the copy relates to the original. It has the original's video packets, in order. */
struct remux_map {
    int time_base_num, time_base_den; /* the original's; the copy's timescale is the denominator */
    int64_t first_pts;                /* of the first packet, in the original's time base */
    int64_t shown_pts;                /* the least that the original doesn't mark as discarded */
    int64_t sample_count;
    int64_t sync_count;
    int64_t *sync_positions; /* in the original, for each sync packet; the caller frees it */
    char lost_audio[32];     /* the codec of audio that had to be left out, or empty */
};

/* Writes to `descriptor`, which can seek. A codec that MP4 can't hold, or packets whose order of
 * presentation is unknown, are EREFUSED. While the copy advances, so does the request's deadline.
 */
bool remux_write(struct request *req, const struct region *video, int descriptor,
                 struct remux_map *map);
