/* What one packet of a codec means for framing.c, whoever found it out. */
#pragma once

#include "core/codec/start_code.h"
#include "core/media/packet_parser.h"

enum picture_role {
    PICTURE_FRAME,
    PICTURE_FIELD,
    PICTURE_HIDDEN, /* it gives no frame, but later ones depend on it */
    PICTURE_PREFIX, /* headers, which may stand in front of the next picture */
    PICTURE_NONE,   /* a decoder makes the same frames without it */
};

struct picture_head {
    enum picture_role role;
    bool sync;
    bool restart;  /* a new reader that starts here says the same of all that follows */
    bool stand_in; /* at the start of a stream, a decoder makes up what it refers to */

    /* As in struct frame_facts. */
    int32_t order;
    bool ordered, new_order, astray;

    /* The fields of a frame have the same `pair`, and one is the bottom. */
    unsigned pair;
    bool bottom;

    /* As in struct packet_facts. */
    bool partial; /* with `sync`: it is no keyframe */
    bool idr, reference;
    int recovery;

    bool has_sps;
    struct cursor sets; /* parameter sets that it needs in front; valid until the next head */
};

static inline struct cursor packet_bytes(const AVPacket *packet)
{
    return cursor_of(packet->data, (size_t)packet->size);
}

/* Up to 32 bits from bit `*at` on, which it advances. Past the end they are zeros. */
static inline uint32_t take_bits_at(struct cursor bytes, uint64_t *at, unsigned count)
{
    uint32_t value = 0;
    for (; count; count--, ++*at)
        value = value << 1 | (cursor_peek_be(bytes, *at / 8, 1) >> (7 - *at % 8) & 1);
    return value;
}
