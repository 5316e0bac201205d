#include "core/paimon/binary_row.h"

#include <assert.h>

enum { HEADER_BITS = 8, SLOT_SIZE = 8, INLINE_MARK = 0x80 };

static size_t first_slot(size_t count)
{
    return (HEADER_BITS + count + 63) / 64 * SLOT_SIZE;
}

static struct cursor slot_of(const struct binary_row *row, size_t field)
{
    assert(field < row->count);
    struct cursor rest = cursor_at(row->body, first_slot(row->count) + field * SLOT_SIZE);
    return cursor_take(&rest, SLOT_SIZE);
}

bool binary_row_open(struct cursor bytes, size_t count, struct binary_row *out, struct error *err)
{
    uint32_t stored = cursor_be32(&bytes);
    *out = (struct binary_row){count, bytes};
    if (!bytes.failed && stored != count)
        return error_set(err, EDAMAGED, "it has %u fields, expected %zu", stored, count);
    if (bytes.failed || (count > 0 && slot_of(out, count - 1).failed))
        return error_set(err, EDAMAGED, "it is cut short");
    return true;
}

bool binary_row_is_null(const struct binary_row *row, size_t field)
{
    assert(field < row->count);
    size_t bit = HEADER_BITS + field;
    return cursor_peek_be(row->body, bit / 8, 1) >> bit % 8 & 1;
}

int64_t binary_row_number(const struct binary_row *row, size_t field, unsigned size)
{
    assert(size >= 1 && size <= SLOT_SIZE);
    struct cursor slot = slot_of(row, field);
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((cursor_le(&slot, size) ^ sign) - sign);
}

struct cursor binary_row_bytes(const struct binary_row *row, size_t field)
{
    struct cursor slot = slot_of(row, field);
    uint64_t last = cursor_peek_be(slot, SLOT_SIZE - 1, 1);
    if (last & INLINE_MARK) {
        cursor_take_last(&slot, 1);
        return cursor_take(&slot, last - INLINE_MARK);
    }
    uint32_t size = cursor_le32(&slot);
    uint32_t offset = cursor_le32(&slot);
    struct cursor rest = cursor_at(row->body, offset);
    return cursor_take(&rest, size);
}
