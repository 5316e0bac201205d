/* libswscale, set up as ffmpeg's scale filter sets it up, so that both give the same bytes. All
 * zeros is a scaler that has not run yet. For one thread at a time. */
#pragma once

#include "core/base/error.h"

#include <libavutil/frame.h>

struct scaler {
    struct SwsContext *context;
    struct scaler_conversion {
        int from_width, from_height, from_format, matrix, range;
        int to_width, to_height, to_format;
    } conversion;
};

void scaler_free(struct scaler *scaler);

/* Whether it can both read and write a pixel format. */
bool scaler_supports(int format);

/* Converts to the size and format of `to`, and sets its colour tags. Its rows
 * need room for a multiple of 16 pixels: vector code writes that many at once. */
bool scaler_run(struct scaler *scaler, const AVFrame *from, AVFrame *to, struct error *err);

/* Gives `frame` padded planes of that shape, unless it has them. */
bool frame_reserve(AVFrame *frame, int format, int width, int height, struct error *err);
