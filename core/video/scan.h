/* Counts a video's frames and finds its keyframes as a decoder would, but from its packets alone.
 * Reads the video once, and keeps 8 bytes a frame meanwhile. Thread-safe. */
#pragma once

#include "core/pack/keyframes.h"

struct scan {
    int64_t frame_count; /* at least 1 */
    /* What Paimon's indexer would store, or NULL where it stores none. The caller frees it. */
    struct keyframes *keyframes;
    const char *obstacle; /* then, why not */
    bool hidden_sets;     /* some GOPs may decode wrongly on their own: see packet_parser.h */
};

/* What is no video, is truncated or has no frame to show is an error. */
bool scan_video(struct request *req, const struct region *video, struct scan *out);
/* The same, telling `progress` of each further stretch of the video's bytes that it has passed. */
bool scan_video_with_progress(struct request *req, const struct region *video,
                              void (*progress)(void *context, int64_t bytes), void *context,
                              struct scan *out);
