/* Paimon's BinaryRow, in which a manifest keeps a file's partition. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/error.h"

struct binary_row {
    size_t count;
    struct cursor body; /* from the header byte on */
};

/* Borrows `bytes`, and checks that they hold `count` fields. */
bool binary_row_open(struct cursor bytes, size_t count, struct binary_row *out, struct error *err);

/* `field` is in range. */
bool binary_row_is_null(const struct binary_row *row, size_t field);
/* The signed number in the first `size` bytes, 1 to 8, of the field. */
int64_t binary_row_number(const struct binary_row *row, size_t field, unsigned size);
/* A string or bytes, inline or not. The cursor has failed if they lie outside the row. */
struct cursor binary_row_bytes(const struct binary_row *row, size_t field);
