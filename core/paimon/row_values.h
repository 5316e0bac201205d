/* The columns that a table keeps in Parquet, by row id. A value comes from the newest file that
 * covers the row and has the column's field id, and is null if there is none; that of a partition
 * key comes from the manifest. Thread-safe. */
#pragma once

#include "core/paimon/state.h"
#include "core/storage/pins.h"

/* Appends a JSON object and a newline for each row. One that is missing or deleted is ENOENT, and
 * nothing else is. What is cached is written even after the request's deadline. */
bool row_values_write(struct request *req, const struct table_state *state, struct pins *pins,
                      struct range rows, struct buffer *out);
