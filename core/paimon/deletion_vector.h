/* One deletion vector: the positions of the deleted rows. Immutable once it is parsed. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/error.h"

/* Its size before it, and its checksum after it. */
enum { VECTOR_FRAME_SIZE = 8 };

struct deletion_vector {
    size_t count;
    struct vector_part *parts;
    int64_t cardinality;
};

/* `bytes` start at the vector's size. Free the vector after a failure too. */
bool deletion_vector_parse(struct cursor bytes, struct deletion_vector *out, struct error *err);
bool deletion_vector_contains(const struct deletion_vector *vector, int64_t position);
void deletion_vector_free(struct deletion_vector *vector);
