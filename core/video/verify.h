/* Checks a video against its index, and optionally each GOP file against the video's pixels. Of
 * a video that can't be cut it only counts the frames. */
#pragma once

#include "core/video/location.h"

struct verification {
    bool decode;
    /* Optional. Told of each share of the video that is done; the shares add up to 1. */
    void (*progress)(void *context, double share);
    void *context;
};

/* Stops at the first fault. Sets `frames` to the count of a video that has none. */
bool video_verify(struct request *req, const struct video_location *location,
                  const struct verification *how, int64_t *frames);
