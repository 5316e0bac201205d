/* Encodes sound as the AAC of an encoder's file. For one thread at a time. */
#pragma once

#include "core/media/audio_format.h"
#include "core/media/encoder.h"

enum { AAC_FRAME = 1024 }; /* samples */

/* Whether every browser plays AAC of that rate, and of so many channels. */
bool audio_encoder_takes_rate(int rate);
bool audio_encoder_takes_channels(const struct audio_format *format);

/* The format has such a rate and such channels, in 16 bits. */
struct audio_encoder *audio_encoder_new(const struct audio_format *format, struct error *err);
/* Takes NULL too. */
void audio_encoder_free(struct audio_encoder *audio);

/* For the `audio` of an encoder's setup. */
const AVStream *audio_encoder_stream(const struct audio_encoder *audio);

/* The samples follow those before, from time 0. Only the last call has fewer than AAC_FRAME. */
bool audio_encoder_put(struct audio_encoder *audio, struct encoder *file, const int16_t *samples,
                       int count, struct error *err);
bool audio_encoder_finish(struct audio_encoder *audio, struct encoder *file, struct error *err);
