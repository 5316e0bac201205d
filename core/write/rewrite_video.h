/* Re-encodes one video, whole or in part, into a temporary file, and checks the result. */
#pragma once

#include "core/storage/scratch.h"
#include "core/write/patches.h"
#include "core/write/transcode.h"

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

/* `part` is NULL for all of the video. Errors don't name it. */
bool video_rewrite(struct request *req, const struct video_location *location,
                   const struct transcode *how, const struct patch_request *part,
                   struct scratch *scratch, struct rewritten *out);
