/* Sample descriptions: what one says of its codec, and QuickTime's for what has none in its source.
 * No I/O. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/request.h"
#include "core/media/audio_format.h"

struct AVCodecParameters;

/* Among the boxes that end an entry: the rest of its esds from the byte that names the codec, or a
 * failed cursor. */
struct cursor sample_entry_object_type(struct cursor extensions);

void sample_entry_write_pcm(const struct audio_format *format, struct buffer *out);

/* Leaves `out`, which comes empty, so if libavformat would not get this codec back from any entry.
 * `with_palette` leaves room for one. */
bool sample_entry_write_video(struct request *req, const struct AVCodecParameters *codec,
                              bool with_palette, struct buffer *out);

enum { PALETTE_SIZE = 1024 };
/* Fills that room, with a palette as libavcodec takes it. */
void sample_entry_set_palette(struct buffer *entry, const uint8_t palette[PALETTE_SIZE]);
