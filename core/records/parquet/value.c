#include "core/records/parquet/value.h"

#include "core/records/json_text.h"

#include <math.h>

#define DAY_NANOSECONDS (86400 * INT64_C(1000000000))

enum { JULIAN_DAY_OF_1970 = 2440588 };

int64_t parquet_value_integer(const struct parquet_field *leaf, struct cursor bytes)
{
    if (leaf->storage == STORED_INT64)
        return cursor_le64(&bytes);
    uint32_t word = cursor_le32(&bytes);
    return leaf->kind == PARQUET_UNSIGNED ? (int64_t)word : (int32_t)word;
}

static double real_of_half(unsigned bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double magnitude = exponent ? ldexp(fraction + 1024, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

double parquet_value_real(const struct parquet_field *leaf, struct cursor bytes)
{
    if (leaf->storage == STORED_FIXED_BYTES)
        return real_of_half((unsigned)cursor_le(&bytes, 2));
    if (leaf->storage == STORED_FLOAT) {
        uint32_t word = cursor_le32(&bytes);
        float single;
        memcpy(&single, &word, sizeof single);
        return single;
    }
    uint64_t bits = cursor_le(&bytes, 8);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static bool put_decimal(const struct parquet_field *leaf, struct cursor bytes, struct buffer *out,
                        struct error *err)
{
    uint8_t number[8];
    if (leaf->storage == STORED_INT32 || leaf->storage == STORED_INT64) {
        store_be(number, (uint64_t)parquet_value_integer(leaf, bytes), sizeof number);
        bytes = cursor_of(number, sizeof number);
    }
    if (bytes.left > LONGEST_DECIMAL)
        return error_set(err, EREFUSED, "a DECIMAL of more than %d bytes is not supported",
                         LONGEST_DECIMAL);
    json_text_decimal(out, bytes, leaf->scale);
    return true;
}

static bool put_time(const struct parquet_field *leaf, struct cursor bytes, struct buffer *out,
                     struct error *err)
{
    bool is_julian = leaf->storage == STORED_INT96;
    int64_t tick = is_julian || leaf->scale == 9 ? 1 : leaf->scale == 6 ? 1000 : 1000000;
    int64_t ticks = is_julian ? cursor_le64(&bytes) : parquet_value_integer(leaf, bytes);
    int64_t days = ticks / (DAY_NANOSECONDS / tick);
    int64_t nanoseconds = ticks % (DAY_NANOSECONDS / tick) * tick;
    if (nanoseconds < 0) {
        days--;
        nanoseconds += DAY_NANOSECONDS;
    }
    if (is_julian)
        days += (int64_t)(int32_t)cursor_le32(&bytes) - JULIAN_DAY_OF_1970;
    if (leaf->kind == PARQUET_TIMESTAMP)
        json_text_timestamp(out, days, nanoseconds, leaf->utc);
    else if (days == 0)
        json_text_time(out, nanoseconds);
    else
        return error_set(err, EDAMAGED, "a time lies outside the day");
    return true;
}

static bool put_stored(const struct parquet_field *leaf, struct cursor bytes, struct buffer *out,
                       struct error *err)
{
    switch (leaf->kind) {
    case PARQUET_BOOLEAN:
        buffer_put_text(out, cursor_u8(&bytes) ? "true" : "false");
        return true;
    case PARQUET_SIGNED:
        json_text_signed(out, parquet_value_integer(leaf, bytes));
        return true;
    case PARQUET_UNSIGNED:
        json_text_unsigned(out, (uint64_t)parquet_value_integer(leaf, bytes));
        return true;
    case PARQUET_REAL:
        json_text_real(out, parquet_value_real(leaf, bytes));
        return true;
    case PARQUET_STRING:
        json_text_string(out, bytes);
        return true;
    case PARQUET_DECIMAL:
        return put_decimal(leaf, bytes, out, err);
    case PARQUET_DATE:
        json_text_date(out, parquet_value_integer(leaf, bytes));
        return true;
    case PARQUET_TIME:
    case PARQUET_TIMESTAMP:
        return put_time(leaf, bytes, out, err);
    default:
        json_text_base64(out, bytes);
        return true;
    }
}

static void put_as_real(const struct parquet_field *leaf, struct cursor bytes, struct buffer *out)
{
    bool single = leaf->cast == CAST_FLOAT;
    double value;
    if (leaf->kind == PARQUET_REAL)
        value = parquet_value_real(leaf, bytes);
    else if (single)
        value = (float)parquet_value_integer(leaf, bytes);
    else
        value = (double)parquet_value_integer(leaf, bytes);
    json_text_real(out, single ? (float)value : value);
}

bool parquet_value_put(const struct parquet_field *leaf, struct cursor bytes, struct buffer *out,
                       struct error *err)
{
    if (leaf->cast == CAST_FLOAT || leaf->cast == CAST_DOUBLE) {
        put_as_real(leaf, bytes, out);
        return true;
    }
    size_t start = out->size;
    if (!put_stored(leaf, bytes, out, err))
        return false;
    if (leaf->cast == CAST_TEXT)
        json_text_quote(out, start);
    if (leaf->zeros && !out->failed) {
        out->size--;
        buffer_printf(out, "%s%0*d\"", leaf->scale ? "" : ".", leaf->zeros, 0);
    }
    return true;
}
