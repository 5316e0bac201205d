/* Tests whether a container holds a codec, by what libavformat reads back from its header. */
#pragma once

#include "core/base/buffer.h"
#include "core/media/demux.h"

/* Whether a decoder is told the same by the video stream of `header` as by `codec`. A header that
 * libavformat rejects is no failure; a buffer that ran out of memory is. */
bool codec_match_header(struct request *req, const AVCodecParameters *codec,
                        const struct buffer *header, bool *matches);
