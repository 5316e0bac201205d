/* The times of a scanned audio stream, in samples. No I/O. */
#pragma once

#include "core/media/frame_times.h"

/* What a scan keeps of a packet. */
struct recorded_audio {
    struct audio_stamp stamp;
    int64_t samples;              /* that it decodes to; 0 if unknown. Of DVD PCM, their bytes */
    int64_t duration;             /* the demuxer's */
    int64_t skip_start, skip_end; /* samples that the container hides, from this packet on */
    uint8_t first_byte;           /* of Vorbis, whose lengths follow from those in order; else 0 */
};

/* All but the stamp. */
struct recorded_audio audio_times_note(const AVStream *stream, const AVPacket *packet);

/* Start with zeros and the first three. */
struct audio_clock {
    const AVCodecParameters *codec;
    AVRational time_base;
    int64_t origin; /* the time of the first frame that is shown, in samples */

    int64_t count;        /* of the packets that have got a place */
    struct range last;    /* the times of the latest of them */
    struct range audible; /* what the container doesn't hide; an open end is INT64_MAX */
    int64_t seen;         /* packets, with a place or not */
    bool last_is_exact;   /* its length is what it decodes to */
    int64_t dvd_bytes;    /* of a block that the next packet completes */
    struct AVVorbisParseContext *vorbis;
};

void audio_clock_free(struct audio_clock *clock);

/* Sets when the next packet sounds, counted from the origin. False if it has no place. */
bool audio_times_place(struct audio_clock *clock, const struct recorded_audio *packet,
                       struct range *times);
