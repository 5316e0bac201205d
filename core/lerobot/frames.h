/* Which frame of a camera's video each row of an episode has: as in lerobot, the one nearest to
 * `from_timestamp` plus its `timestamp`. Thread-safe. Errors don't name the episode. */
#pragma once

#include "core/lerobot/dataset.h"

struct episode_camera {
    const struct dataset *dataset;
    const struct episode *episode;
    int64_t camera;
};

/* Immutable. Frames are counted in the whole video. */
struct episode_frames {
    struct cached cached;
    int64_t first;       /* the first row's */
    int64_t *list;       /* each row's, or NULL if they are consecutive */
    int64_t video_count; /* of all the video's frames */
    double worst_offset; /* seconds between a row's time and its frame's */
};

/* The video's file, open. */
struct source *episode_camera_source(struct request *req, const struct episode_camera *of);

/* An episode that doesn't fit its video is EDAMAGED. What is cached is found even after the
 * deadline. Release it with cache_release. */
struct episode_frames *episode_frames_open(struct request *req, const struct episode_camera *of);

/* Whether it fits. This reads no data file if it would with timestamps that keep to `fps`. */
bool episode_frames_fit(struct request *req, const struct episode_camera *of);
