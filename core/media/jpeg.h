/* Baseline JPEG at high quality, without chroma subsampling. The same pixels give the same bytes.
 * Thread-safe. */
#pragma once

#include "core/base/buffer.h"

/* Appends the file. The pixels are 8-bit RGB, row after row. */
bool jpeg_put(const uint8_t *pixels, int width, int height, struct buffer *out, struct error *err);
