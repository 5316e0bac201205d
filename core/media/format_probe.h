/* The form in which a decoder would give a stream's pictures, found without decoding one.
 * Thread-safe. */
#pragma once

#include "core/media/picture.h"

struct AVCodecParameters;

/* `keyframe` need be whole only in its headers. Fills all of `out` but the rate, with the decoder's
 * own format, which is -1 if the headers don't tell it. */
bool format_probe(const struct AVCodecParameters *parameters, struct cursor keyframe,
                  struct picture_planes *out, struct error *err);
