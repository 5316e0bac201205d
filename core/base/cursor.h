/* The one way to read untrusted bytes. A read past the end yields zeros and sets `failed`, which
 * stays set, so a parser reads a whole record and checks once. A cursor owns nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *data;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_of(const void *data, size_t size)
{
    return (struct cursor){data, size, false};
}

/* The next `size` bytes, as a cursor of their own. */
static inline struct cursor cursor_take(struct cursor *in, uint64_t size)
{
    if (in->failed || size > in->left) {
        in->failed = true;
        in->left = 0;
        return (struct cursor){NULL, 0, true};
    }
    struct cursor part = cursor_of(in->data, size);
    if (size) {
        in->data += size;
        in->left -= size;
    }
    return part;
}

static inline void cursor_skip(struct cursor *in, uint64_t size)
{
    cursor_take(in, size);
}

/* What follows the first `offset` bytes. */
static inline struct cursor cursor_at(struct cursor in, uint64_t offset)
{
    cursor_skip(&in, offset);
    return in;
}

/* The last `size` bytes, which `in` then loses. */
static inline struct cursor cursor_take_last(struct cursor *in, uint64_t size)
{
    struct cursor last = *in;
    *in = cursor_take(&last, size <= last.left ? last.left - size : UINT64_MAX);
    return last;
}

static inline bool cursor_starts_with(struct cursor in, const void *bytes, size_t size)
{
    return size <= in.left && (size == 0 || memcmp(in.data, bytes, size) == 0);
}

static inline bool cursor_equals(struct cursor a, struct cursor b)
{
    return a.left == b.left && cursor_starts_with(a, b.data, b.left);
}

static inline uint64_t cursor_le(struct cursor *in, unsigned size)
{
    struct cursor part = cursor_take(in, size);
    uint64_t value = 0;
    if (part.left)
        memcpy(&value, part.data, size);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    return value;
}

/* `size` is 1 to 8. */
static inline uint64_t cursor_be(struct cursor *in, unsigned size)
{
    return __builtin_bswap64(cursor_le(in, size)) >> (64 - 8 * size);
}

static inline uint8_t cursor_u8(struct cursor *in)
{
    return (uint8_t)cursor_le(in, 1);
}

static inline uint32_t cursor_be32(struct cursor *in)
{
    return (uint32_t)cursor_be(in, 4);
}

static inline uint32_t cursor_le32(struct cursor *in)
{
    return (uint32_t)cursor_le(in, 4);
}

static inline int64_t cursor_le64(struct cursor *in)
{
    return (int64_t)cursor_le(in, 8);
}

static inline uint64_t cursor_peek_be(struct cursor in, uint64_t offset, unsigned size)
{
    if (offset > in.left || size > in.left - offset)
        return 0;
    struct cursor part = cursor_of(in.data + offset, size);
    return cursor_be(&part, size);
}

/* A zigzag-coded LEB128 number, as in Paimon's arrays and in Avro. */
static inline int64_t cursor_zigzag(struct cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(in);
        if (shift == 63 && byte > 1)
            break;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return (int64_t)((value >> 1) ^ (0 - (value & 1)));
    }
    cursor_skip(in, UINT64_MAX);
    return 0;
}
