/* Re-encodes one video, whole or in part, into a temporary file, and checks the result. */
#pragma once

#include "core/io/scratch.h"
#include "core/media/transcode.h"
#include "core/video/patches.h"

struct video_cost {
    int64_t bytes;
    int64_t frame_bytes; /* the mean size of the GOP file that holds a frame; -1 if unknown */
};

struct rewritten {
    struct region bytes; /* in the scratch; length 0 if no GOP needed it */
    int64_t frames;
    struct video_cost before, after;
    struct patches patches; /* what was re-encoded; the caller frees `items` in any case */
    int lost_streams;
};

/* `part` is NULL for all of the video. */
bool video_rewrite(const struct video_place *place, const struct transcode *how,
                   const struct patch_request *part, struct scratch *scratch, struct rewritten *out,
                   struct error *err);
