/* QuickTime sample descriptions for what has none in its source. No I/O. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/request.h"
#include "core/media/audio_format.h"

struct AVCodecParameters;

void sample_entry_write_pcm(const struct audio_format *format, struct buffer *out);

/* Leaves `out`, which comes empty, so if libavformat would not get this codec back from any entry.
 * `with_palette` leaves room for one. */
bool sample_entry_write_video(struct request *req, const struct AVCodecParameters *codec,
                              bool with_palette, struct buffer *out);

enum { PALETTE_SIZE = 1024 };
/* Fills that room, with a palette as libavcodec takes it. */
void sample_entry_set_palette(struct buffer *entry, const uint8_t palette[PALETTE_SIZE]);
