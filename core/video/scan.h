/* Counts a video's frames and finds its keyframes as a decoder would.
 * Its frames are those of core/media/framing.h, as in a mount. Reads the video once, and keeps
 * some 80 bytes a frame meanwhile. Thread-safe. */
#pragma once

#include "core/pack/keyframes.h"

struct scan {
    int64_t frame_count;   /* at least 1 */
    const char *container; /* libavformat's name for it, which is static */
    /* What Paimon's indexer would store, or NULL where it stores none. The caller frees it. */
    struct keyframes *keyframes;
    const char *obstacle; /* then, why not */
    /* Some keyframes need parameter sets that came earlier. Only the index tells a remote reader.
     */
    bool hidden_sets;
    bool several_edits;
};

/* What is no video, is truncated or has no frame to show is an error. */
bool scan_video(struct request *req, const struct region *video, struct scan *out);
/* The same, telling `progress` of each further stretch of the video's bytes that it has passed. */
bool scan_video_with_progress(struct request *req, const struct region *video,
                              void (*progress)(void *context, int64_t bytes), void *context,
                              struct scan *out);

/* The same as a first pass for packets_replay. Free `times` after a failure too. */
struct frame_times;
bool scan_video_for_replay(struct request *req, const struct region *video, struct scan *out,
                           struct frame_times *times);
