/* A video codec as Matroska states it, which libavformat's muxer knows. No I/O. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/request.h"

struct AVCodecParameters;
struct orientation;

enum { VIDEO_TRACK_NUMBER = 1 };

/* Writes the body of a TrackEntry, without a frame rate. It leaves `out`, which comes empty, so if
 * libavformat would not get this codec back from one. */
bool track_entry_write(struct request *req, const struct AVCodecParameters *codec, bool with_alpha,
                       const struct orientation *orientation, struct buffer *out);
