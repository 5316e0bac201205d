/* The three bytes 0, 0, 1, which divide the streams of H.264, HEVC and MPEG video. No I/O. */
#pragma once

#include "core/base/cursor.h"

enum { START_CODE_SIZE = 3 };

/* Whether two zeros in a row start in the first `sizeof(byte_vector)` bytes. It reads one more. */
typedef uint8_t byte_vector __attribute__((vector_size(16)));
static inline bool has_zero_pair(const uint8_t *bytes)
{
    byte_vector first, second;
    memcpy(&first, bytes, sizeof first);
    memcpy(&second, bytes + 1, sizeof second);
    byte_vector pairs = (byte_vector)((first | second) == 0);
    uint64_t halves[2];
    memcpy(halves, &pairs, sizeof halves);
    return (halves[0] | halves[1]) != 0;
}

/* Takes the bytes before the next start code, or all, and skips its three bytes. A scan does this
 * for all of a video, and memmem is several times as slow. */
static inline struct cursor take_to_start_code(struct cursor *in)
{
    for (size_t at = 0; at + START_CODE_SIZE <= in->left; at++) {
        while (at + sizeof(byte_vector) + START_CODE_SIZE <= in->left &&
               !has_zero_pair(in->data + at))
            at += sizeof(byte_vector);
        if (in->data[at] == 0 && in->data[at + 1] == 0 && in->data[at + 2] == 1) {
            struct cursor before = cursor_take(in, at);
            cursor_skip(in, START_CODE_SIZE);
            return before;
        }
    }
    return cursor_take(in, in->left);
}
