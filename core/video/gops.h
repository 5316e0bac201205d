/* A video's GOPs. They start at the entries of its stored index. Without one they start at frame 0
 * and at each shown sync packet that is a keyframe, which gives the same. Thread-safe. */
#pragma once

#include "core/pack/keyframes.h"
#include "core/video/properties.h"

/* At least 1. */
int64_t video_gop_count(const struct video *video);
/* A GOP that is out of range is ENOENT. One whose index entry the track belies is EDAMAGED. */
bool video_gop(struct request *req, const struct video *video, int64_t gop, struct frames *out);
/* The GOP that holds `frame`, which exists. */
bool video_gop_of_frame(struct request *req, const struct video *video, int64_t frame,
                        int64_t *gop);

/* Whether a sync packet is one of the keyframes that start the GOPs. */
bool video_is_keyframe(struct request *req, const struct video *video, int64_t packet, bool *out);
/* What an index should say of `frame`. Fails if that is out of range, or no sync packet. */
bool video_keyframe_of_track(const struct video *video, int64_t frame, struct keyframe *out,
                             struct error *err);

/* While a video opens, once its frames are known. Sets its `keyframes`, and what turns out
 * about its marks. `stored` is its stored index, or NULL. */
bool gops_find(struct request *req, struct video *video, const struct keyframes *stored);
