/* Opens videos, through the cache: each is loaded once for all who wait. Release what these return
 * with cache_release. Thread-safe. */
#pragma once

#include "core/pack/keyframes.h"
#include "core/video/location.h"

struct video;

/* A video that is damaged or refused fails again without being read again, while it is cached. */
struct video *video_open(struct request *req, const struct video_location *location);
/* The video if it is open already; never any I/O. */
struct video *video_peek(const struct video_location *location);
/* Whether opening `location` would give this video. */
bool video_is_at(const struct video *video, const struct video_location *location);
/* For core/video: a video that is damaged or refused comes back too, with `failure` set. */
struct video *video_open_any(struct request *req, const struct video_location *location);

/* The keyframes that start the GOPs. With a usable stored index, that is all it reads. */
struct gop_list {
    struct cached cached;
    const struct keyframes *keyframes;
};
struct gop_list *gop_list_open(struct request *req, const struct video_location *location);
