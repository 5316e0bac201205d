/* libswscale, set up as ffmpeg's scale filter sets it up, so that both give the same bytes. All
 * zeros is a scaler that has not run yet. For one thread at a time. */
#pragma once

#include "core/base/error.h"

#include <libavutil/frame.h>

struct scaler {
    struct SwsContext *context;
    struct scaler_conversion {
        int from_width, from_height, from_format, matrix, range;
        int to_width, to_height, to_format, to_range;
    } conversion;
};

void scaler_free(struct scaler *scaler);

/* The scalers of the latest few conversions, since setting one up costs more than a small frame. */
struct scalers {
    struct scaler each[4]; /* the last used first */
};

void scalers_free(struct scalers *scalers);

/* Whether it can both read and write a pixel format. */
bool scaler_supports(int format);

/* The range that ffmpeg converts a frame to, unless it is told one. */
enum AVColorRange scaler_usual_range(const AVFrame *from);

/* Converts to the size, format and range of `to`, and sets its matrix. Its rows need room for a
 * multiple of 16 pixels: vector code writes that many at once. */
bool scalers_run(struct scalers *scalers, const AVFrame *from, AVFrame *to, struct error *err);

/* Gives `frame` padded planes of that shape, unless it has them. */
bool frame_reserve(AVFrame *frame, int format, int width, int height, struct error *err);
