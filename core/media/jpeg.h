/* Baseline JPEG at high quality, without chroma subsampling. The same pixels give the same bytes.
 */
#pragma once

#include "core/media/picture.h"

/* Appends the file. The pixels are PIXELS_RGB24, row after row. */
bool jpeg_put(const struct picture_spec *spec, const uint8_t *pixels, struct buffer *out,
              struct error *err);
