/* A codec's parameters as bytes, for the build that wrote them. No I/O. */
#pragma once

#include "core/base/buffer.h"
#include "core/media/libav.h"

void stored_parameters_put(const AVCodecParameters *codec, struct buffer *out);

struct cursor stored_parameters_extradata(struct cursor in);

/* The caller frees them, with avcodec_parameters_free. */
AVCodecParameters *stored_parameters_get(struct cursor in, struct error *err);
