/* The PCM of DVDs. Each packet has a header and then blocks of samples, but a block may begin in
 * one packet and end in the next. */
#pragma once

#include <libavcodec/codec_par.h>

enum { DVD_PCM_HEADER = 3 };

struct dvd_pcm_block {
    int64_t size, samples;
};

static inline struct dvd_pcm_block dvd_pcm_block_of(const AVCodecParameters *codec)
{
    int64_t channels = FFMAX(codec->ch_layout.nb_channels, 1);
    int64_t bits = codec->bits_per_raw_sample;
    if (bits != 20 && bits != 24)
        return (struct dvd_pcm_block){2 * channels, 1};
    /* Deeper values come in groups of four. */
    int64_t samples = channels == 8 ? 1 : 4 % channels == 0 ? 4 / channels : 4;
    return (struct dvd_pcm_block){samples * channels * bits / 8, samples};
}
