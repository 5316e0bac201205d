#include "core/records/parquet/levels.h"

#include "core/records/parquet/thrift.h"

#include <assert.h>

static inline void store(void *out, size_t width, size_t at, uint64_t value)
{
    if (width == 1)
        ((uint8_t *)out)[at] = (uint8_t)value;
    else
        ((uint32_t *)out)[at] = (uint32_t)value;
}

static inline bool read_hybrid(struct cursor in, unsigned bits, size_t count, void *out,
                               size_t width)
{
    assert(bits <= 8 * width);
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    for (size_t done = 0; done < count;) {
        uint64_t header = thrift_varint(&in);
        if (header < 2 || header > UINT32_MAX)
            return false;
        bool is_packed = header & 1;
        uint64_t length = (header >> 1) * (is_packed ? 8 : 1);
        size_t end = length < count - done ? done + length : count;
        uint64_t held = is_packed ? 0 : cursor_le(&in, (bits + 7) / 8);
        if (held > mask)
            return false;
        for (; !is_packed && done < end; done++)
            store(out, width, done, held);
        /* Some writers leave out the padding of the last eight. */
        for (unsigned held_bits = 0; done < end; done++) {
            for (; held_bits < bits; held_bits += 8)
                held |= (uint64_t)cursor_u8(&in) << held_bits;
            store(out, width, done, held & mask);
            held >>= bits;
            held_bits -= bits;
        }
    }
    return !in.failed;
}

bool levels_read_bytes(struct cursor in, unsigned bits, size_t count, uint8_t *out)
{
    return read_hybrid(in, bits, count, out, sizeof *out);
}

bool levels_read_words(struct cursor in, unsigned bits, size_t count, uint32_t *out)
{
    return read_hybrid(in, bits, count, out, sizeof *out);
}
