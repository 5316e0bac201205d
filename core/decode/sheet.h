/* A contact sheet: up to 16 evenly spread keyframes in a grid, in reading order. Thread-safe. */
#pragma once

#include "core/decode/decode.h"

/* The size that keeps the frames' shape, at up to 320 pixels a side for each. */
void sheet_natural_size(const struct video *video, int *width, int *height);

/* Appends the file. The size in `spec` is that of the whole sheet. */
bool sheet_put(struct request *req, struct decoder_pool *pool, struct video *video,
               const struct picture_spec *spec, struct buffer *out);
