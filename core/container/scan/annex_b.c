#include "core/container/scan/annex_b.h"

#include "core/base/buffer.h"
#include "core/codec/start_code.h"

enum { LENGTH_SIZE = 4 };

/* Returns what stands before the next start code, without the zeros that pad it, and moves past
 * both. A unit never ends in a zero byte. */
static struct cursor take_unit(struct cursor *in)
{
    struct cursor unit = take_to_start_code(in);
    while (unit.left && unit.data[unit.left - 1] == 0)
        unit.left--;
    return unit;
}

int64_t annex_b_converted_size(struct cursor packet)
{
    int64_t size = 0;
    take_unit(&packet);
    while (packet.left) {
        struct cursor unit = take_unit(&packet);
        if (unit.left)
            size += LENGTH_SIZE + (int64_t)unit.left;
    }
    return size;
}

/* `bytes` stand at `*position` of the converted packet. */
static void put(struct cursor bytes, int64_t *position, struct range wanted, uint8_t *out)
{
    struct range here = {*position, *position + (int64_t)bytes.left};
    struct range part = range_overlap(here, wanted);
    if (part.start < part.end)
        memcpy(out + (part.start - wanted.start), bytes.data + (part.start - here.start),
               (size_t)range_length(part));
    *position = here.end;
}

bool annex_b_convert(struct cursor packet, struct range wanted, uint8_t *out)
{
    int64_t position = 0;
    take_unit(&packet);
    while (packet.left && position < wanted.end) {
        struct cursor unit = take_unit(&packet);
        if (!unit.left)
            continue;
        uint8_t length[LENGTH_SIZE];
        store_be(length, unit.left, LENGTH_SIZE);
        put(cursor_of(length, LENGTH_SIZE), &position, wanted, out);
        put(unit, &position, wanted, out);
    }
    return position >= wanted.end;
}
