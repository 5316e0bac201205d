/* Rectangles of frames, whatever their pixel format. A corner between two chroma samples takes the
 * earlier one. Thread-safe. */
#pragma once

#include "core/media/picture.h"

#include <libavutil/frame.h>

/* Whether a rectangle of a frame in that format is a frame too. The rest needs such a format. */
bool planes_have_parts(int format);
/* Whether no edge parts the pixels of one chroma sample. */
bool planes_on_grid(int format, struct rectangle area);

/* Makes `view` point at an area that lies inside `frame`. */
void planes_view(const AVFrame *frame, struct rectangle area, AVFrame *view);
/* Copies the top left of `from` to an area of `to`, as far as that lies inside. */
void planes_paste(const AVFrame *from, struct rectangle area, AVFrame *to);
/* What ffmpeg's pad keeps of an area in `frame`: whole chroma samples. */
struct rectangle planes_pad_area(const AVFrame *frame, struct rectangle area);

/* Whether its black is 0. */
bool planes_are_full(const AVFrame *frame);
/* For RGB, or for planes of 8 to 16 bits, little-endian. */
void planes_blacken(AVFrame *frame);
