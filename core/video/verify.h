/* Checks a video against its index, and optionally each GOP file against the video's pixels. */
#pragma once

#include "core/video/video.h"

struct verification {
    bool decode;
    /* Optional. Told of each share of the video that is done; the shares add up to 1. */
    void (*progress)(void *context, double share);
    void *context;
};

bool video_verify(const struct video_place *place, const struct verification *how,
                  struct error *err);
