/* Decodes a row of audio packets, and puts their sound at its times. Samples follow each other
 * without a gap, as a player gives them, unless the packets' times say otherwise by more than a
 * container's rounding and a recorder's jitter. No I/O; thread-safe. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/request.h"
#include "core/media/audio_window.h"

struct AVCodecParameters;

/* The most by which sound may lie beside the time of its packet. */
#define AUDIO_JITTER MILLISECONDS(15)

struct audio_packet {
    int64_t number, time; /* the first of the stream has 0 for both */
    int64_t at, size;     /* in the row's `bytes` */
};

struct audio_row {
    const struct AVCodecParameters *codec;
    int64_t timescale;
    const struct audio_packet *packets;
    size_t count;
    const uint8_t *bytes;
    struct range audible; /* other times are hidden. Its start is a window's time 0 */
    struct range needed;  /* packets of other numbers may fail to decode */
};

/* What a codec gives. */
struct audio_traits {
    struct audio_format format; /* with a lossless codec's depth, and else 16 bits */
    int64_t preroll;            /* nanoseconds of sound after which a decoder's output is right */
    bool plain;                 /* PCM, whose packets may be joined */
};

/* Whether the parameters alone tell the rate and the channels. */
bool audio_is_described(const struct AVCodecParameters *codec);
/* The row is the stream's first few packets, or none if it is described. */
bool audio_traits_of(struct request *req, const struct audio_row *row, struct audio_traits *out);

/* The same row always gives the same samples. Its time doesn't count against the deadline. */
bool audio_decode(struct request *req, const struct audio_row *row, struct audio_window *window);
