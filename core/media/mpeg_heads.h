/* Reads the heads of an MPEG-1, 2 or 4 stream's packets in order. No allocation. */
#pragma once

#include "core/media/libav.h"
#include "core/media/picture_head.h"

struct mpeg_heads {
    bool mpeg4;
    struct cursor extradata;
    bool has_b_frames;
    bool foreign; /* the sequence header in force is not the extradata's */
    bool closed;  /* MPEG-1 and 2: the latest group of pictures needs no other */
    int32_t b_frames;

    /* MPEG-4: */
    unsigned time_bits; /* 0 if unknown */
    bool packed;        /* a B-frame may lie in the packet of the picture that it waits for */
};

/* It borrows the codec's extradata. */
struct mpeg_heads mpeg_heads_of(const AVCodecParameters *codec);
struct picture_head mpeg_heads_read(struct mpeg_heads *heads, struct cursor packet);

/* For packed streams: where the packet has a picture, after its first `skipped`, that a decoder
 * keeps for the next packet's turn. If it has none, the packet's size. */
size_t mpeg_find_deferred(struct cursor packet, int skipped);
/* Whether a decoder forgets such a picture when this packet comes. */
bool mpeg_starts_sequence(struct cursor packet);
