/* Puts a field's value together from the entries of its leaves. Errors name neither file nor
 * column. */
#pragma once

#include "core/records/parquet/leaf.h"

/* In these, `leaves` are the readers of all the file's leaves. The file has the row, and the field
 * is in no list. */

bool assemble_json(struct request *req, struct leaf_reader *leaves,
                   const struct parquet_field *field, int64_t row, struct buffer *out);

/* The stored bytes of a leaf's first value in the row, or a failed cursor if that is null. */
bool assemble_first(struct request *req, struct leaf_reader *leaf, int64_t row, struct cursor *out);
