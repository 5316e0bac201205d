#include "core/paimon/deletion_vector.h"

#include "core/base/numbers.h"

#include <libdeflate.h>
#include <roaring/roaring.h>
#include <stdlib.h>

enum { MAGIC_32 = 1581511376, MAGIC_64 = 1681511377, SMALLEST_PART = 12 };

/* The positions that share their high 32 bits. */
struct vector_part {
    uint32_t high;
    roaring_bitmap_t *bitmap;
};

static bool add_part(struct cursor *in, uint32_t high, struct deletion_vector *vector,
                     struct error *err)
{
    /* The size comes first because the parser reports short input on stderr. */
    const char *bytes = (const char *)in->data;
    size_t size = in->left ? roaring_bitmap_portable_deserialize_size(bytes, in->left) : 0;
    bool ordered = !vector->count || high > vector->parts[vector->count - 1].high;
    roaring_bitmap_t *bitmap =
        size && ordered ? roaring_bitmap_portable_deserialize_safe(bytes, size) : NULL;
    if (!bitmap)
        return error_set(err, EDAMAGED, "it holds no valid bitmap");
    cursor_skip(in, size);
    vector->parts[vector->count++] = (struct vector_part){high, bitmap};
    vector->cardinality += (int64_t)roaring_bitmap_get_cardinality(bitmap);
    return true;
}

bool deletion_vector_parse(struct cursor bytes, struct deletion_vector *out, struct error *err)
{
    *out = (struct deletion_vector){0};
    struct cursor in = cursor_take(&bytes, cursor_be32(&bytes));
    uint32_t expected = cursor_be32(&bytes), crc = libdeflate_crc32(0, in.data, in.left);
    if (bytes.failed)
        return error_set(err, EDAMAGED, "it is cut short");
    if (crc != expected)
        return error_set(err, EDAMAGED, "it has checksum %08x, expected %08x", crc, expected);
    uint32_t magic = cursor_be32(&in);
    bool wide = __builtin_bswap32(magic) == MAGIC_64;
    if (!wide && magic != MAGIC_32)
        return error_set(err, EREFUSED, "it has the unknown magic %08x", magic);
    uint64_t count = wide ? cursor_le(&in, 8) : 1;
    if (in.failed || (wide && count > in.left / SMALLEST_PART))
        return error_set(err, EDAMAGED, "it counts more bitmaps than it holds");
    out->parts = allocate(count, sizeof *out->parts, err);
    if (!out->parts)
        return false;
    while (out->count < count)
        if (!add_part(&in, wide ? cursor_le32(&in) : 0, out, err))
            return false;
    return in.left == 0 || error_set(err, EDAMAGED, "it has bytes after its bitmap");
}

bool deletion_vector_contains(const struct deletion_vector *vector, int64_t position)
{
    int64_t high = position >> 32, found;
    FIND_FIRST(found, 0, vector->count, vector->parts[at].high >= high);
    return (size_t)found < vector->count && vector->parts[found].high == high &&
           roaring_bitmap_contains(vector->parts[found].bitmap, (uint32_t)position);
}

void deletion_vector_free(struct deletion_vector *vector)
{
    for (size_t i = 0; i < vector->count; i++)
        roaring_bitmap_free(vector->parts[i].bitmap);
    free(vector->parts);
    *vector = (struct deletion_vector){0};
}
