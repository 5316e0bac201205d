/* Quarter turns and flips of a frame's planes, as ffmpeg's filters do them. */
#pragma once

#include "core/media/picture.h"

#include <libavutil/frame.h>

static inline bool rotate_is_needed(const struct orientation *orientation)
{
    return orientation->transpose || orientation->flip_horizontal || orientation->flip_vertical;
}

/* Not every format can be rotated as it is: 4:2:2, transposed, would be 4:4:0. */
bool rotate_is_possible(int format, const struct orientation *orientation);
/* The format that loses least of `format` and can be rotated. */
int rotate_best_format(int format, const struct orientation *orientation);

/* Reserves the planes of `to` and fills them. The format must be one that can be rotated. */
bool rotate_frame(const AVFrame *from, const struct orientation *orientation, AVFrame *to,
                  struct error *err);
