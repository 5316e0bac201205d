/* Reads the entries of a `.blob` file and checks their magic, length and checksum, in bounded
 * memory. A fault is EDAMAGED. Thread-safe. Errors don't name the file. */
#pragma once

#include "core/pack/blob.h"

/* Is shown the bytes as they are read, before they are checked. */
struct blob_tap {
    bool (*take)(struct request *req, void *context, struct cursor bytes);
    void *context;
};

/* Stops at the first fault. The rows are in range. */
bool blob_check_rows(struct request *req, const struct blob *blob, struct range rows,
                     const struct blob_tap *tap);
/* Checks all rows, and the indexes of arrays and maps. The error has the first fault, and counts
 * the others. A shape of BLOB_UNKNOWN is found by magic; `tap` may be NULL. */
bool blob_verify(struct request *req, const struct blob *blob, enum blob_shape shape,
                 const struct blob_tap *tap);

/* Checks the entry that is the unit of a plan from blob_plan_of, and copies the `wanted` bytes of
 * it on the way. */
bool blob_read_entry(struct request *req, struct source *source, const struct blob_plan *plan,
                     struct piece wanted);
