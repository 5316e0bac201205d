/* Which of FFmpeg's encoders serves a codec, and its settings. */
#pragma once

#include "core/media/encoder.h"

/* An open encoder for frames like this one, whose pts count them from 0. */
AVCodecContext *encoder_choose(const struct encoder_setup *setup, const AVFrame *frame,
                               struct error *err);
