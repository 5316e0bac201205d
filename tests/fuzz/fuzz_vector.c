/* A deletion vector, as it is and with a true size and checksum around it. */
#include "core/paimon/deletions.h"
#include "tests/fuzz/fuzz.h"

#include <zlib.h>

enum { PROBES = 300 };

static void try_vector(struct cursor bytes)
{
    struct deletion_vector vector;
    struct error err;
    if (fuzz_accepted(deletion_vector_parse(bytes, &vector, &err), &err)) {
        int64_t found = 0;
        for (int64_t i = 0; i < PROBES; i++)
            found += deletion_vector_contains(&vector, (i % 3 << 32) + (i % 2 << 16) + i);
        REQUIRE(found <= vector.cardinality);
    }
    deletion_vector_free(&vector);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_vector(cursor_of(data, size));
    struct buffer framed = {0};
    buffer_put_be(&framed, size, 4);
    buffer_put(&framed, data, size);
    buffer_put_be(&framed, crc32_z(0, data, size), 4);
    buffer_shrink(&framed);
    try_vector(buffer_cursor(&framed));
    buffer_free(&framed);
    return 0;
}
