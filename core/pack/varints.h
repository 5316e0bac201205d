/* Paimon's delta-varint arrays: each value as its difference to the one before, with no count. */
#pragma once

#include "core/base/buffer.h"

struct varint_reader {
    struct cursor in;
    int64_t value;
};

struct varint_writer {
    struct buffer out;
    int64_t value;
};

/* How many values end in `array`. */
static inline int64_t varint_count(struct cursor array)
{
    int64_t count = 0;
    while (array.left)
        count += cursor_u8(&array) < 0x80;
    return count;
}

static inline int64_t varint_next(struct varint_reader *reader)
{
    reader->value = (int64_t)((uint64_t)reader->value + (uint64_t)cursor_zigzag(&reader->in));
    return reader->value;
}

/* Whether the array was well formed and has been read to its end. */
static inline bool varint_done(const struct varint_reader *reader)
{
    return !reader->in.failed && reader->in.left == 0;
}

static inline void varint_put(struct varint_writer *writer, int64_t value)
{
    buffer_put_zigzag(&writer->out, (int64_t)((uint64_t)value - (uint64_t)writer->value));
    writer->value = value;
}
