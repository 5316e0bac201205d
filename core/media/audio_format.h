/* Uncompressed sound: samples in time order, each with all its channels, little-endian. */
#pragma once

#include <stdint.h>

enum { LOWEST_RATE = 1000, HIGHEST_RATE = 768000, MOST_CHANNELS = 64 };

enum sample_type { SAMPLE_S16, SAMPLE_S24, SAMPLE_S32, SAMPLE_FLOAT };

struct audio_format {
    enum sample_type type;
    int rate, channels;
    uint64_t speakers; /* libavutil's and WAV's mask of channels, or 0 if they have no places */
};

/* The bytes of one sample of all channels. */
static inline int64_t audio_sample_size(const struct audio_format *format)
{
    static const int bytes[] = {
        [SAMPLE_S16] = 2, [SAMPLE_S24] = 3, [SAMPLE_S32] = 4, [SAMPLE_FLOAT] = 4};
    return (int64_t)format->channels * bytes[format->type];
}
