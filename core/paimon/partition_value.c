/* A partition's values as text. The legacy form is Java's toString() of what the row stores; the
 * other is SQL's cast to a string. */
#include "core/paimon/partition.h"

#include "core/base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MILLIS_A_DAY = 86400000, NANOS_A_MILLI = 1000000, MOST_DIGITS = 38 };
enum { COMPACT_DECIMAL = 18, COMPACT_TIMESTAMP = 3 };

struct cell {
    const struct binary_row *row;
    size_t field;
    unsigned size;
    int64_t precision, scale;
    bool legacy, zoned;
};

static int64_t number_of(const struct cell *cell)
{
    return binary_row_number(cell->row, cell->field, cell->size);
}

/* These return false for a value that the type can't have. */

static bool put_string(const struct cell *cell, struct buffer *out)
{
    struct cursor bytes = binary_row_bytes(cell->row, cell->field);
    buffer_put(out, bytes.data, bytes.left);
    return !bytes.failed;
}

static bool put_integer(const struct cell *cell, struct buffer *out)
{
    buffer_printf(out, "%lld", (long long)number_of(cell));
    return true;
}

static bool put_boolean(const struct cell *cell, struct buffer *out)
{
    buffer_put_text(out, number_of(cell) ? "true" : "false");
    return true;
}

/* `point` of the digits come before the point; it may be negative, or more than there are. */
static void put_digits(const char *digits, int point, int least_decimals, struct buffer *out)
{
    int count = (int)strlen(digits), end = (int)max64(count, point + least_decimals);
    for (int at = point > 0 ? 0 : point - 1; at < end; at++)
        buffer_printf(out, "%s%c", at == point ? "." : "",
                      at >= 0 && at < count ? digits[at] : '0');
}

static void put_finite(double value, bool single, struct buffer *out)
{
    char text[32];
    for (int decimals = 1; decimals < 17; decimals++) {
        snprintf(text, sizeof text, "%.*e", decimals, value);
        if ((single ? strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    size_t end = strcspn(text, "e");
    int exponent = (int)strtol(text + end + 1, NULL, 10);
    text[1] = text[0];
    while (end > 2 && text[end - 1] == '0')
        end--;
    text[end] = '\0';
    bool plain = exponent >= -3 && exponent < 7;
    put_digits(text + 1, plain ? exponent + 1 : 1, 1, out);
    if (!plain)
        buffer_printf(out, "E%d", exponent);
}

static bool put_real(const struct cell *cell, struct buffer *out)
{
    union {
        int64_t bits;
        double value;
    } wide = {number_of(cell)};
    union {
        int32_t bits;
        float value;
    } narrow = {(int32_t)wide.bits};
    bool single = cell->size == sizeof narrow;
    double value = single ? narrow.value : wide.value;
    if (signbit(value) && !isnan(value))
        buffer_put_text(out, "-");
    if (isfinite(value))
        put_finite(fabs(value), single, out);
    else
        buffer_put_text(out, isnan(value) ? "NaN" : "Infinity");
    return true;
}

static bool put_decimal(const struct cell *cell, struct buffer *out)
{
    int128 value = number_of(cell);
    if (cell->precision > COMPACT_DECIMAL) {
        struct cursor bytes = binary_row_bytes(cell->row, cell->field);
        if (bytes.left == 0 || bytes.left > sizeof value)
            return false;
        for (value = (cursor_u8(&bytes) ^ 0x80) - 0x80; bytes.left;)
            value = value * 256 + cursor_u8(&bytes);
    }
    if (cell->scale > MOST_DIGITS)
        return false;
    buffer_put_text(out, value < 0 ? "-" : "");
    char digits[MOST_DIGITS + 2] = "";
    int count = 0;
    for (; value || !count; value /= 10)
        digits[MOST_DIGITS - count++] = (char)('0' + abs((int)(value % 10)));
    put_digits(digits + MOST_DIGITS + 1 - count, count - (int)cell->scale, 0, out);
    return true;
}

static bool put_day(time_t seconds, bool local, struct tm *time, struct buffer *out)
{
    if (!(local ? localtime_r : gmtime_r)(&seconds, time))
        return false;
    buffer_printf(out, "%04d-%02d-%02d", time->tm_year + 1900, time->tm_mon + 1, time->tm_mday);
    return true;
}

static bool put_date(const struct cell *cell, struct buffer *out)
{
    return cell->legacy
               ? put_integer(cell, out)
               : put_day(number_of(cell) * (MILLIS_A_DAY / 1000), false, &(struct tm){0}, out);
}

/* Of nine digits, drops `step` zeros at a time while more than `least` digits remain. */
static void put_fraction(int64_t nanos, int64_t least, int step, struct buffer *out)
{
    int count = 9, unit = step == 1 ? 10 : 1000;
    for (; count > least && nanos % unit == 0; count -= step)
        nanos /= unit;
    if (count)
        buffer_printf(out, ".%0*d", count, (int)nanos);
}

static bool put_time(const struct cell *cell, struct buffer *out)
{
    int millis = (int)number_of(cell), seconds = millis / 1000;
    if (cell->legacy)
        return put_integer(cell, out);
    buffer_printf(out, "%02d:%02d:%02d", seconds / 3600, seconds / 60 % 60, seconds % 60);
    int rest = millis % 1000;
    for (int i = 0; i < cell->precision && (i == 0 || rest); i++, rest = rest % 100 * 10)
        buffer_printf(out, "%s%d", i ? "" : ".", rest / 100);
    return millis >= 0 && millis < MILLIS_A_DAY;
}

static bool put_timestamp(const struct cell *cell, struct buffer *out)
{
    int64_t millis = number_of(cell), nanos = 0;
    if (cell->precision > COMPACT_TIMESTAMP) {
        struct cursor stored = cursor_at(cell->row->body, (uint64_t)millis >> 32);
        nanos = (uint32_t)millis;
        millis = cursor_le64(&stored);
        if (stored.failed || nanos >= NANOS_A_MILLI)
            return false;
    }
    nanos += (millis % 1000 + 1000) % 1000 * NANOS_A_MILLI;
    struct tm time;
    if (!put_day(millis / 1000 - (millis % 1000 < 0), cell->zoned && !cell->legacy, &time, out))
        return false;
    buffer_printf(out, "%c%02d:%02d", cell->legacy ? 'T' : ' ', time.tm_hour, time.tm_min);
    if (!cell->legacy || time.tm_sec || nanos)
        buffer_printf(out, ":%02d", time.tm_sec);
    put_fraction(nanos, cell->legacy ? 0 : cell->precision, cell->legacy ? 3 : 1, out);
    return true;
}

static const struct spelling {
    const char *type;
    bool (*put)(const struct cell *cell, struct buffer *out);
    unsigned size;
    int precision;
} spellings[] = {
    {"STRING", put_string},
    {"VARCHAR", put_string},
    {"CHAR", put_string},
    {"BOOLEAN", put_boolean, 1},
    {"TINYINT", put_integer, 1},
    {"SMALLINT", put_integer, 2},
    {"INT", put_integer, 4},
    {"INTEGER", put_integer, 4},
    {"BIGINT", put_integer, 8},
    {"FLOAT", put_real, 4},
    {"DOUBLE", put_real, 8},
    {"DECIMAL", put_decimal, 8, 10},
    {"NUMERIC", put_decimal, 8, 10},
    {"DATE", put_date, 4},
    {"TIME", put_time, 4},
    {"TIMESTAMP", put_timestamp, 8, 6},
    {"TIMESTAMP_LTZ", put_timestamp, 8, 6},
};

bool partition_put_value(struct request *req, const struct binary_row *row, size_t field,
                         const char *type, bool legacy, struct buffer *out)
{
    const struct spelling *spelling = spellings, *end = spellings + COUNT_OF(spellings);
    while (spelling < end && !type_is(type, spelling->type))
        spelling++;
    if (spelling == end)
        return error_set(&req->error, EREFUSED, "a partition key of type %s is not supported",
                         type);
    struct cell cell = {row, field, spelling->size, spelling->precision, .legacy = legacy};
    cell.zoned = strstr(type, "_LTZ") || strstr(type, "LOCAL TIME ZONE");
    const char *rest = type + strlen(spelling->type);
    if (text_take(&rest, "(") && text_take_number(&rest, &cell.precision) &&
        (text_take(&rest, ", ") || text_take(&rest, ",")))
        text_take_number(&rest, &cell.scale);
    if (!binary_row_is_null(row, field) && !spelling->put(&cell, out))
        return error_set(&req->error, EDAMAGED, "field %zu is no valid %s", field, type);
    return buffer_check(out, &req->error);
}
