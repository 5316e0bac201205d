/* The sound of some frames as PCM, from the first one's start to the last one's end, cut at the
 * sample. Gaps, and what the audio lacks at either end, are silence. The bytes don't depend on
 * the order or the sizes of reads, and clips that meet share no sample and leave none out.
 *
 * Frames that are out of range are ENOENT, and so is a video without audio. Thread-safe. */
#pragma once

#include "core/media/audio_format.h"
#include "core/video/properties.h"

struct sound {
    struct frames frames;
    enum sample_type type;
    int rate;          /* LOWEST_RATE to HIGHEST_RATE, or 0 for the audio's own */
    bool mono, stereo; /* at most one: mixed as `ffmpeg -ac` does */
};

struct sound_shape {
    struct audio_format format;
    int64_t samples;           /* may be 0 */
    enum sample_type lossless; /* a lossless codec's depth, and else 16 bits */
};

/* It needs only tables, unless those leave the rate or the channels in doubt, as they do for MP3
 * and HE-AAC: then it reads the first two packets. */
bool sound_shape(struct request *req, struct video *video, const struct sound *sound,
                 struct sound_shape *out);
/* `range` is any bytes of those samples. */
bool sound_read(struct request *req, struct video *video, const struct sound *sound,
                struct range range, void *out);
