/* Writes a `.blob` file from rows of others. Entries stream to the output; only the index waits in
 * memory. For one thread at a time. After a failure it can only be freed. */
#pragma once

#include "core/pack/blob.h"
#include "core/pack/varints.h"
#include "core/storage/output.h"

/* Set `output`, which stays the caller's and must be empty, and zero the rest. */
struct blob_writer {
    struct output *output;
    int64_t row_count;
    struct varint_writer lengths;
};

/* Appends rows, which are in range, as they are: NULLs and placeholders stay so, and entries are
 * copied byte for byte. A wrong magic, length or checksum is EDAMAGED. Errors name the input or
 * the output. */
bool blob_writer_append(struct request *req, struct blob_writer *writer, const struct blob *from,
                        int64_t first_row, int64_t rows);
/* Appends rows of BLOB_NULL or BLOB_PLACEHOLDER. */
bool blob_writer_add_absent(struct blob_writer *writer, enum blob_kind kind, int64_t rows,
                            struct error *err);
/* Writes the index. The caller commits the output. */
bool blob_writer_finish(struct request *req, struct blob_writer *writer);
void blob_writer_free(struct blob_writer *writer);
