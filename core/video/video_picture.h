/* The codec, size and orientation of a video, as they are at its first frame. */
#pragma once

#include "core/media/picture.h"

struct video_picture {
    const char *codec; /* FFmpeg's name */
    int width, height; /* as stored */
    struct orientation orientation;
    bool skewed; /* its matrix is no quarter turn */
};
