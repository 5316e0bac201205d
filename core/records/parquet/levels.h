/* Parquet's hybrid of runs and bit-packed numbers, which holds levels, indices and booleans. */
#pragma once

#include "core/base/cursor.h"

/* These fill `out` with `count` numbers of `bits` each, which fit its items, or return false. */
bool levels_read_bytes(struct cursor in, unsigned bits, size_t count, uint8_t *out);
bool levels_read_words(struct cursor in, unsigned bits, size_t count, uint32_t *out);
