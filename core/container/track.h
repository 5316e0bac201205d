/* A video track, whatever its container: a table of packets, their bytes, and the parameters of
 * their codec. It says what the container says; core/video alone interprets that.
 *
 * Packets count from 0 in decode order. Sync packets, which the container marks as places to start
 * decoding, also have numbers of their own, from 0. Immutable once open, and thread-safe. */
#pragma once

#include "core/codec/nal.h"
#include "core/io/read.h"

struct AVCodecParameters;

enum { LARGEST_PACKET = 256 << 20 };

struct packet {
    int64_t number;
    int64_t offset, size;       /* in the track's `media`. A damaged table may point past its end */
    int64_t dts, pts, duration; /* in the track's timescale */
    int codec;                  /* which of the track's `codecs` */
    bool sync;
};
