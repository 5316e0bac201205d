/* Reads the bits of a NAL unit's payload, leaving out emulation prevention bytes. Past the end it
 * yields zeros, and `bytes.failed` is set. */
#pragma once

#include "core/base/cursor.h"

struct bits {
    struct cursor bytes;
    unsigned byte, left, zeros;
};

static inline unsigned bits_flag(struct bits *in)
{
    if (in->left == 0) {
        in->byte = cursor_u8(&in->bytes);
        if (in->zeros >= 2 && in->byte == 3) {
            in->byte = cursor_u8(&in->bytes);
            in->zeros = 0;
        }
        in->zeros = in->byte ? 0 : in->zeros + 1;
        in->left = 8;
    }
    return in->byte >> --in->left & 1;
}

/* Of more than 32 bits, the last 32. */
static inline uint32_t bits_take(struct bits *in, uint64_t count)
{
    uint32_t value = 0;
    for (; count && !in->bytes.failed; count--)
        value = value << 1 | bits_flag(in);
    return value;
}

/* An Exp-Golomb number. A signed one takes the same bits. */
static inline uint32_t bits_number(struct bits *in)
{
    for (unsigned zeros = 0; zeros < 32; zeros++)
        if (bits_flag(in))
            return (UINT32_C(1) << zeros) - 1 + bits_take(in, zeros);
    cursor_skip(&in->bytes, UINT64_MAX);
    return 0;
}

static inline void bits_skip_numbers(struct bits *in, uint64_t count)
{
    for (; count && !in->bytes.failed; count--)
        bits_number(in);
}
