/* Shows a column of a Parquet file as a later schema has it. Members of rows are matched by field
 * id. Of changed types, it follows those that lose nothing, and those to FLOAT and DOUBLE; others
 * are EREFUSED. No I/O. */
#pragma once

#include "core/paimon/schema.h"
#include "core/records/parquet/schema.h"

/* Changes `field`, the caller's copy of what was written as `then`. New parts live in `arena`, and
 * borrow from the file's fields and from `now`. */
bool evolve_column(struct parquet_field *field, const struct column *then, const struct column *now,
                   struct arena *arena, struct error *err);
