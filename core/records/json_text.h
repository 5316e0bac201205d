/* Appends single JSON values as text, for rows: jansson would take a heap object for each, and
 * can't write a float32 shortly. The locale plays no part. */
#pragma once

#include "core/base/buffer.h"

/* Bytes that are no UTF-8 become U+FFFD. */
void json_text_string(struct buffer *out, struct cursor text);
/* `"name":` */
void json_text_key(struct buffer *out, const char *name);
/* Makes a string of the last value in `out`, which starts at `start`, unless it is one. */
void json_text_quote(struct buffer *out, size_t start);
void json_text_base64(struct buffer *out, struct cursor bytes);
void json_text_signed(struct buffer *out, int64_t value);
void json_text_unsigned(struct buffer *out, uint64_t value);
/* The fewest digits that read back to the value, laid out as Python does. A float gets no fewer, as
 * JSON's readers make doubles. NaN and the infinities are null. */
void json_text_real(struct buffer *out, double value);

/* The rest are strings. `scale` is the number of digits after the point. */

enum { LONGEST_DECIMAL = 32, LARGEST_SCALE = 76 };
/* "-12.50", from at most LONGEST_DECIMAL bytes of big-endian two's complement. */
void json_text_decimal(struct buffer *out, struct cursor unscaled, int scale);

/* These are ISO 8601, as Python's isoformat writes it. Days count from 1970. */
void json_text_date(struct buffer *out, int64_t days);
/* `nanoseconds` is less than a day. */
void json_text_time(struct buffer *out, int64_t nanoseconds);
void json_text_timestamp(struct buffer *out, int64_t days, int64_t nanoseconds, bool utc);
