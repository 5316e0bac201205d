/* Re-encodes a video of any allowed container as an MP4 (QuickTime, if its audio needs that). It
 * keeps each frame that a player shows, its time from the first frame, the depth, rotation, colour
 * tags and the first audio stream. Damage is an error. Thread-safe. */
#pragma once

#include "core/media/encoder.h"

struct transcode {
    /* A `codec` of AV_CODEC_ID_NONE keeps the video's if it is one of the four, else is H.264. */
    struct encoding encoding;
    /* Optional. Told of each further stretch of the video's bytes that is done. */
    void (*progress)(void *context, int64_t bytes);
    void *context;
};

struct transcoded {
    int64_t frames;
    int lost_streams; /* subtitles, data, and further video or audio */
};

/* Writes to `descriptor`, which can seek, and checks the frames' count and times in the result.
 * Audio that the file cannot hold is EREFUSED. While it advances, so does the request's deadline.
 */
bool transcode_write(struct request *req, const struct region *video, const struct transcode *how,
                     int descriptor, struct transcoded *out);
