/* From a decoded frame to upright pixels, byte for byte as ffmpeg gives them. A converter keeps
 * scalers and scratch memory from one frame to the next. For one thread at a time. */
#pragma once

#include "core/media/picture.h"

struct AVFrame;

struct converter *converter_new(struct error *err);
/* Takes NULL too. */
void converter_free(struct converter *converter);

/* Writes picture_pixel_bytes() bytes, row after row, little-endian. The size in `spec` is above 0.
 * It saves a copy if `out` is aligned to 16 bytes. ENOENT if the crop leaves this frame. */
bool converter_pixels(struct converter *converter, const struct AVFrame *frame,
                      const struct orientation *orientation, const struct picture_spec *spec,
                      uint8_t *out, struct error *err);
/* Appends the whole `.png` or `.jpg`. */
bool converter_file(struct converter *converter, const struct AVFrame *frame,
                    const struct orientation *orientation, const struct picture_spec *spec,
                    struct buffer *out, struct error *err);
