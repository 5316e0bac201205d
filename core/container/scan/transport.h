/* The packets of a transport stream, as far as it takes to find a stream's bytes in them. Nothing
 * rests on this being right: what a scan finds with it, it has compared with the demuxer's packet.
 */
#pragma once

#include "core/base/cursor.h"

enum { TRANSPORT_SIZE = 188, LONGEST_STRIDE = 204, TRANSPORT_SYNC = 0x47 };

enum { TRANSPORT_HEADER = 4, TRANSPORT_PAYLOAD = TRANSPORT_SIZE - TRANSPORT_HEADER };
enum { STARTS_PES = 0x400000, HAS_ADAPTATION = 0x20, HAS_PAYLOAD = 0x10, PID_BITS = 0x1fff00 };

/* Quick tests for the usual packets, of which `in` must hold a whole one. The first is for one that
 * has nothing but TRANSPORT_PAYLOAD bytes of the stream. */
static inline bool transport_is_full(struct cursor in, int pid)
{
    uint32_t mask = 0xff000000 | STARTS_PES | PID_BITS | HAS_ADAPTATION | HAS_PAYLOAD;
    return (cursor_be32(&in) & mask) == (TRANSPORT_SYNC << 24 | (uint32_t)pid << 8 | HAS_PAYLOAD);
}

static inline bool transport_is_foreign(struct cursor in, int pid)
{
    uint32_t header = cursor_be32(&in);
    return header >> 24 == TRANSPORT_SYNC && (header & PID_BITS) != (uint32_t)pid << 8;
}

/* What the packet at the start of `in` carries of the stream `pid`, without any PES header. It is
 * empty for another stream's packet, and has failed if no packet starts there. */
static inline struct cursor transport_payload(struct cursor in, int pid)
{
    enum { PES_LENGTH_AT = 8 };
    struct cursor packet = cursor_take(&in, TRANSPORT_SIZE);
    uint32_t header = cursor_be32(&packet);
    if (header >> 24 != TRANSPORT_SYNC)
        return (struct cursor){.failed = true};
    struct cursor none = cursor_of(packet.data, 0);
    if ((header & PID_BITS) != (uint32_t)pid << 8 || !(header & HAS_PAYLOAD))
        return none;
    if (header & HAS_ADAPTATION)
        cursor_skip(&packet, cursor_u8(&packet));
    if (header & STARTS_PES) {
        cursor_skip(&packet, PES_LENGTH_AT);
        cursor_skip(&packet, cursor_u8(&packet));
    }
    return packet.failed ? none : packet;
}
