/* How an MP4 would describe a scanned stream. libavformat knows that for each codec, so it is made
 * to write a file of one packet. No waiting. */
#pragma once

#include "core/base/buffer.h"
#include "core/media/demux.h"

/* Appends the body of a moov with a track for `packet`'s stream, which is `video` or `audio`, or
 * nothing if an MP4 of this video can't hold that. `audio` may be NULL. */
bool description_make(const AVStream *video, const AVStream *audio, const AVPacket *packet,
                      struct buffer *moov, struct error *err);
