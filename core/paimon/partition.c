#include "core/paimon/partition.h"

#include "core/base/text.h"
#include "core/records/json_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MILLIS_A_DAY = 86400000, NANOS_A_MILLI = 1000000, MOST_DIGITS = 38 };
enum { COMPACT_DECIMAL = 18, COMPACT_TIMESTAMP = 3 };

/* One value of a partition. Its legacy form is Java's toString() of what the row stores; the other
 * is SQL's cast to a string. */
struct partition_cell {
    const struct binary_row *row;
    size_t field;
    unsigned size;
    int64_t precision, scale;
    bool legacy, zoned;
};

static int64_t number_of(const struct partition_cell *cell)
{
    return binary_row_number(cell->row, cell->field, cell->size);
}

/* These return false for a value that the type can't have. */

static bool put_string(const struct partition_cell *cell, struct buffer *out)
{
    struct cursor bytes = binary_row_bytes(cell->row, cell->field);
    buffer_put(out, bytes.data, bytes.left);
    return !bytes.failed;
}

static bool put_integer(const struct partition_cell *cell, struct buffer *out)
{
    buffer_printf(out, "%lld", (long long)number_of(cell));
    return true;
}

static bool put_boolean(const struct partition_cell *cell, struct buffer *out)
{
    buffer_put_text(out, number_of(cell) ? "true" : "false");
    return true;
}

/* `point` of the digits come before the point; it may be negative, or more than there are. */
static void put_digits(const char *digits, int point, int least_decimals, struct buffer *out)
{
    int count = (int)strlen(digits);
    int end = (int)max64(count, point + least_decimals);
    for (int at = point > 0 ? 0 : point - 1; at < end; at++)
        buffer_printf(out, "%s%c", at == point ? "." : "",
                      at >= 0 && at < count ? digits[at] : '0');
}

static void put_finite(double value, bool single, struct buffer *out)
{
    char text[32];
    for (int decimals = 1; decimals < 17; decimals++) {
        snprintf(text, sizeof text, "%.*e", decimals, value);
        double parsed = single ? strtof(text, NULL) : strtod(text, NULL);
        if (parsed == value)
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

static double real_of(const struct partition_cell *cell)
{
    union {
        int64_t bits;
        double value;
    } wide = {number_of(cell)};
    union {
        int32_t bits;
        float value;
    } narrow = {(int32_t)wide.bits};
    return cell->size == sizeof narrow ? narrow.value : wide.value;
}

static bool put_real(const struct partition_cell *cell, struct buffer *out)
{
    bool single = cell->size == sizeof(float);
    double value = real_of(cell);
    if (signbit(value) && !isnan(value))
        buffer_put_text(out, "-");
    if (isfinite(value))
        put_finite(fabs(value), single, out);
    else
        buffer_put_text(out, isnan(value) ? "NaN" : "Infinity");
    return true;
}

static bool put_decimal(const struct partition_cell *cell, struct buffer *out)
{
    int128 value = number_of(cell);
    if (cell->precision > COMPACT_DECIMAL) {
        struct cursor bytes = binary_row_bytes(cell->row, cell->field);
        if (bytes.left == 0 || bytes.left > sizeof value)
            return false;
        value = (cursor_u8(&bytes) ^ 0x80) - 0x80;
        while (bytes.left)
            value = value * 256 + cursor_u8(&bytes);
    }
    if (cell->scale > MOST_DIGITS)
        return false;
    buffer_put_text(out, value < 0 ? "-" : "");
    char digits[MOST_DIGITS + 2] = "";
    int count = 0;
    do {
        digits[MOST_DIGITS - count] = (char)('0' + abs((int)(value % 10)));
        count++;
        value /= 10;
    } while (value);
    put_digits(digits + MOST_DIGITS + 1 - count, count - (int)cell->scale, 0, out);
    return true;
}

static bool put_day(time_t seconds, bool local, struct tm *time, struct buffer *out)
{
    const struct tm *found;
    if (local)
        found = localtime_r(&seconds, time);
    else
        found = gmtime_r(&seconds, time);
    if (!found)
        return false;
    buffer_printf(out, "%04d-%02d-%02d", time->tm_year + 1900, time->tm_mon + 1, time->tm_mday);
    return true;
}

static bool put_date(const struct partition_cell *cell, struct buffer *out)
{
    if (cell->legacy)
        return put_integer(cell, out);
    struct tm time;
    return put_day(number_of(cell) * (MILLIS_A_DAY / 1000), false, &time, out);
}

/* Of nine digits, drops `step` zeros at a time while more than `least` digits remain. */
static void put_fraction(int64_t nanos, int64_t least, int step, struct buffer *out)
{
    int count = 9;
    int unit = step == 1 ? 10 : 1000;
    for (; count > least && nanos % unit == 0; count -= step)
        nanos /= unit;
    if (count)
        buffer_printf(out, ".%0*d", count, (int)nanos);
}

static bool put_time(const struct partition_cell *cell, struct buffer *out)
{
    if (cell->legacy)
        return put_integer(cell, out);
    int millis = (int)number_of(cell);
    int seconds = millis / 1000;
    buffer_printf(out, "%02d:%02d:%02d", seconds / 3600, seconds / 60 % 60, seconds % 60);
    int rest = millis % 1000;
    for (int i = 0; i < cell->precision && (i == 0 || rest); i++) {
        buffer_printf(out, "%s%d", i ? "" : ".", rest / 100);
        rest = rest % 100 * 10;
    }
    return millis >= 0 && millis < MILLIS_A_DAY;
}

static bool read_timestamp(const struct partition_cell *cell, int64_t *millis, int64_t *nanos)
{
    *millis = number_of(cell);
    *nanos = 0;
    if (cell->precision <= COMPACT_TIMESTAMP)
        return true;
    struct cursor stored = cursor_at(cell->row->body, (uint64_t)*millis >> 32);
    *nanos = (uint32_t)*millis;
    *millis = cursor_le64(&stored);
    return !stored.failed && *nanos < NANOS_A_MILLI;
}

static bool put_timestamp(const struct partition_cell *cell, struct buffer *out)
{
    int64_t millis, nanos;
    if (!read_timestamp(cell, &millis, &nanos))
        return false;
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

static bool put_string_json(const struct partition_cell *cell, struct buffer *out)
{
    struct cursor bytes = binary_row_bytes(cell->row, cell->field);
    json_text_string(out, bytes);
    return !bytes.failed;
}

static bool put_real_json(const struct partition_cell *cell, struct buffer *out)
{
    json_text_real(out, real_of(cell));
    return true;
}

static bool put_decimal_json(const struct partition_cell *cell, struct buffer *out)
{
    buffer_put_text(out, "\"");
    bool ok = put_decimal(cell, out);
    buffer_put_text(out, "\"");
    return ok;
}

static bool put_date_json(const struct partition_cell *cell, struct buffer *out)
{
    json_text_date(out, number_of(cell));
    return true;
}

static bool put_time_json(const struct partition_cell *cell, struct buffer *out)
{
    int64_t millis = number_of(cell);
    if (millis < 0 || millis >= MILLIS_A_DAY)
        return false;
    json_text_time(out, millis * NANOS_A_MILLI);
    return true;
}

static bool put_timestamp_json(const struct partition_cell *cell, struct buffer *out)
{
    int64_t millis, nanos;
    if (!read_timestamp(cell, &millis, &nanos))
        return false;
    int64_t days = millis / MILLIS_A_DAY - (millis % MILLIS_A_DAY < 0);
    nanos += (millis % MILLIS_A_DAY + MILLIS_A_DAY) % MILLIS_A_DAY * NANOS_A_MILLI;
    json_text_timestamp(out, days, nanos, cell->zoned);
    return true;
}

static const struct partition_spelling {
    const char *type;
    bool (*put)(const struct partition_cell *cell, struct buffer *out);
    bool (*put_json)(const struct partition_cell *cell, struct buffer *out);
    unsigned size;
    int precision; /* of a type that states none */
} spellings[] = {
    {"STRING", put_string, put_string_json},
    {"VARCHAR", put_string, put_string_json},
    {"CHAR", put_string, put_string_json},
    {"BOOLEAN", put_boolean, put_boolean, .size = 1},
    {"TINYINT", put_integer, put_integer, .size = 1},
    {"SMALLINT", put_integer, put_integer, .size = 2},
    {"INT", put_integer, put_integer, .size = 4},
    {"INTEGER", put_integer, put_integer, .size = 4},
    {"BIGINT", put_integer, put_integer, .size = 8},
    {"FLOAT", put_real, put_real_json, .size = 4},
    {"DOUBLE", put_real, put_real_json, .size = 8},
    {"DECIMAL", put_decimal, put_decimal_json, .size = 8, .precision = 10},
    {"NUMERIC", put_decimal, put_decimal_json, .size = 8, .precision = 10},
    {"DATE", put_date, put_date_json, .size = 4},
    {"TIME", put_time, put_time_json, .size = 4},
    {"TIMESTAMP", put_timestamp, put_timestamp_json, .size = 8, .precision = 6},
    {"TIMESTAMP_LTZ", put_timestamp, put_timestamp_json, .size = 8, .precision = 6},
};

static const struct partition_spelling *spelling_of(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (type_is(type, spellings[i].type))
            return &spellings[i];
    return NULL;
}

static bool put_cell(struct partition_cell *cell, const char *type, bool as_json,
                     struct buffer *out, struct error *err)
{
    const struct partition_spelling *spelling = spelling_of(type);
    if (!spelling)
        return error_set(err, EREFUSED, "a partition key of type %s is not supported", type);
    if (binary_row_is_null(cell->row, cell->field)) {
        buffer_put_text(out, as_json ? "null" : "");
        return buffer_check(out, err);
    }
    struct type_digits digits = type_digits_of(type, spelling->precision);
    cell->size = spelling->size;
    cell->precision = digits.precision;
    cell->scale = digits.scale;
    cell->zoned = type_is_zoned(type);
    if (!(as_json ? spelling->put_json : spelling->put)(cell, out))
        return error_set(err, EDAMAGED, "field %zu is no valid %s", cell->field, type);
    return buffer_check(out, err);
}

bool partition_put_value(const struct binary_row *row, size_t field, const char *type, bool legacy,
                         struct buffer *out, struct error *err)
{
    struct partition_cell cell = {.row = row, .field = field, .legacy = legacy};
    return put_cell(&cell, type, false, out, err);
}

bool partition_put_json(const struct binary_row *row, size_t field, const char *type,
                        struct buffer *out, struct error *err)
{
    return put_cell(&(struct partition_cell){.row = row, .field = field}, type, true, out, err);
}

static void put_escaped(struct cursor text, struct buffer *out)
{
    while (text.left) {
        uint8_t byte = cursor_u8(&text);
        if (byte < ' ' || byte == 0x7f || strchr("\"#%'*/:=?\\{}[]^", byte))
            buffer_printf(out, "%%%02X", byte);
        else
            buffer_put(out, &byte, 1);
    }
}

static bool take_space(struct cursor *text)
{
    /* Java's white space, in UTF-8: no-break spaces don't count. */
    static const struct {
        unsigned size;
        uint64_t first, last;
    } spaces[] = {
        {1, 0x09, 0x0d},         {1, 0x1c, 0x20},         {3, 0xe19a80, 0xe19a80},
        {3, 0xe28080, 0xe28086}, {3, 0xe28088, 0xe2808a}, {3, 0xe280a8, 0xe280a9},
        {3, 0xe2819f, 0xe2819f}, {3, 0xe38080, 0xe38080},
    };
    for (size_t i = 0; i < COUNT_OF(spaces); i++) {
        uint64_t bytes = cursor_peek_be(*text, 0, spaces[i].size);
        if (bytes >= spaces[i].first && bytes <= spaces[i].last) {
            cursor_skip(text, spaces[i].size);
            return true;
        }
    }
    return false;
}

static bool is_blank(struct cursor text)
{
    while (text.left)
        if (!take_space(&text))
            return false;
    return true;
}

static bool put_data_directory(const char *path, struct buffer *out, struct error *err)
{
    bool inside = *path != '/' && !strchr(path, ':');
    for (const char *part = path; inside && *part; part += strspn(part, "/")) {
        size_t size = strcspn(part, "/");
        inside = size != 2 || strncmp(part, "..", size) != 0;
        if (size != 1 || *part != '.')
            buffer_printf(out, "%.*s/", (int)size, part);
        part += size;
    }
    if (!inside)
        return error_set(err, EREFUSED,
                         "a data-file.path-directory outside the table is not supported");
    return true;
}

static bool put_key(const struct schema *schema, const struct binary_row *row, size_t field,
                    struct buffer *out, struct error *err)
{
    const struct column *key = schema->partition_keys[field];
    const char *unnamed = schema_option(schema, "partition.default-name");
    if (!unnamed)
        unnamed = "__DEFAULT_PARTITION__";
    bool legacy = schema_switch(schema, "partition.legacy-name", true);
    struct buffer value = {0};
    bool ok = partition_put_value(row, field, key->type, legacy, &value, err);
    struct cursor text = buffer_cursor(&value);
    put_escaped(cursor_of(key->name, strlen(key->name)), out);
    buffer_put_text(out, "=");
    put_escaped(is_blank(text) ? cursor_of(unnamed, strlen(unnamed)) : text, out);
    buffer_put_text(out, "/");
    buffer_free(&value);
    return ok;
}

static bool put_keys(const struct schema *schema, struct cursor partition, struct buffer *out,
                     struct error *err)
{
    struct binary_row row;
    if (!binary_row_open(partition, schema->partition_key_count, &row, err))
        return false;
    for (size_t i = 0; i < row.count; i++)
        if (!put_key(schema, &row, i, out, err))
            return false;
    return true;
}

bool partition_directory(const struct schema *schema, struct cursor partition, int64_t bucket,
                         struct buffer *out, struct error *err)
{
    const char *data_directory = schema_option(schema, "data-file.path-directory");
    if (data_directory) {
        if (!put_data_directory(data_directory, out, err))
            return false;
    }
    if (!put_keys(schema, partition, out, err))
        return error_wrap(err, "partition");
    buffer_printf(out, "bucket-%lld", (long long)bucket);
    return buffer_check(out, err);
}
