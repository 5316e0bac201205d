/* Brings frames into a pixel format that an encoder takes. All zeros is one that has not run yet.
 * For one thread at a time. */
#pragma once

#include "core/media/scaler.h"

#include <libavcodec/avcodec.h>

/* The format nearest to the frame's that loses neither depth nor chroma, or AV_PIX_FMT_NONE. RGB
 * may lose both: it gets up to 10 bits, and 4:2:0 with `subsample_rgb`. */
enum AVPixelFormat encoder_input_format(const AVCodec *codec, const AVFrame *frame,
                                        bool subsample_rgb);
/* Sets the size, aspect ratio and colour tags that the frame has once it is converted. */
void encoder_input_describe(const AVFrame *frame, AVCodecContext *context);

/* Makes the empty frame `to` show `from` as `context` describes it. */
bool encoder_input_convert(struct scaler *scaler, const AVCodecContext *context,
                           const AVFrame *from, AVFrame *to, struct error *err);
