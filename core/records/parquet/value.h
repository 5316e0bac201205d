/* What the stored bytes of a leaf's value mean. No I/O. */
#pragma once

#include "core/base/buffer.h"
#include "core/records/parquet/schema.h"

/* Of a leaf that is stored as INT32 or INT64. One above INT64_MAX comes out negative. */
int64_t parquet_value_integer(const struct parquet_field *leaf, struct cursor bytes);
/* Of PARQUET_REAL. */
double parquet_value_real(const struct parquet_field *leaf, struct cursor bytes);

/* Appends it as JSON. Dates, times and decimals are strings, bytes are base64, and a float16 is
 * written as the float32 that equals it: json_text.h has the forms. */
bool parquet_value_put(const struct parquet_field *leaf, struct cursor bytes, struct buffer *out,
                       struct error *err);
