#include "core/records/json_text.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#include <assert.h>
#include <float.h>
#include <libavutil/base64.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define BILLION INT64_C(1000000000)

static bool is_plain(uint8_t byte)
{
    return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
}

/* Appends the first character of `text`, which isn't plain, and returns its size. */
static size_t put_special(struct buffer *out, struct cursor text)
{
    char character[5] = "";
    memcpy(character, text.data, text.left < 4 ? text.left : 4);
    if (text.data[0] < ' ') {
        buffer_printf(out, "\\u%04x", text.data[0]);
        return 1;
    }
    if (text.data[0] < 0x80) {
        buffer_put(out, (char[]){'\\', character[0]}, 2);
        return 1;
    }
    size_t size = text_character_size(character);
    buffer_put(out, size ? character : "\xef\xbf\xbd", size ? size : 3);
    return size ? size : 1;
}

void json_text_string(struct buffer *out, struct cursor text)
{
    buffer_put(out, "\"", 1);
    while (text.left) {
        size_t size = 0;
        while (size < text.left && is_plain(text.data[size]))
            size++;
        if (size)
            buffer_put(out, text.data, size);
        else
            size = put_special(out, text);
        cursor_skip(&text, size);
    }
    buffer_put(out, "\"", 1);
}

void json_text_key(struct buffer *out, const char *name)
{
    json_text_string(out, cursor_of(name, strlen(name)));
    buffer_put(out, ":", 1);
}

void json_text_quote(struct buffer *out, size_t start)
{
    if (out->failed || out->data[start] == '"')
        return;
    struct buffer text = {0};
    json_text_string(&text, cursor_at(buffer_cursor(out), start));
    out->size = start;
    buffer_put(out, text.data, text.size);
    out->failed |= text.failed;
    buffer_free(&text);
}

void json_text_base64(struct buffer *out, struct cursor bytes)
{
    enum { STEP = 3 * 1024 };
    buffer_put(out, "\"", 1);
    while (bytes.left) {
        struct cursor part = cursor_take(&bytes, bytes.left < STEP ? bytes.left : STEP);
        char text[AV_BASE64_SIZE(STEP)];
        av_base64_encode(text, sizeof text, part.data, (int)part.left);
        buffer_put_text(out, text);
    }
    buffer_put(out, "\"", 1);
}

/* Writes the digits in front of `end`, and returns their start. */
static char *write_digits(char *end, uint64_t value)
{
    do {
        *--end = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    return end;
}

void json_text_unsigned(struct buffer *out, uint64_t value)
{
    char text[20];
    const char *start = write_digits(text + sizeof text, value);
    buffer_put(out, start, (size_t)(text + sizeof text - start));
}

void json_text_signed(struct buffer *out, int64_t value)
{
    if (value < 0)
        buffer_put(out, "-", 1);
    json_text_unsigned(out, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

/* `digits` times ten to the `exponent`. */
struct scientific {
    uint64_t digits;
    int exponent;
};

/* So many digits always survive a double, so a shorter form shows as zeros at their end. */
enum { SAFE_DIGITS = 15, MOST_DIGITS = 17 };

/* For the usual magnitudes, in integers. The value times 10^k is `mantissa` times 5^k, over
 * 2^`shift`, and on that scale the next double lies 5^k away. */
static bool shorten_quickly(double value, struct scientific *out)
{
    if (value < 1e-14 || value >= 1e14)
        return false;
    int power;
    double fraction = frexp(value, &power);
    int128 mantissa = (int64_t)ldexp(fraction, DBL_MANT_DIG);
    int k = SAFE_DIGITS - 1 - (int)floor(log10(value));
    int128 gap = 1;
    for (int i = 0; i < k; i++)
        gap *= 5;
    for (int count = SAFE_DIGITS; count <= MOST_DIGITS; count++, k++, gap *= 5) {
        int shift = DBL_MANT_DIG - power - k;
        int128 unit = (int128)1 << shift;
        int128 digits = mantissa * gap >> shift;
        int128 below = mantissa * gap - digits * unit;
        bool rounds_up = 2 * below + (digits & 1) > unit;
        /* Below a power of two, doubles lie twice as close. */
        int128 error = rounds_up ? unit - below : below * (fraction == 0.5 ? 2 : 1);
        *out = (struct scientific){(uint64_t)digits + rounds_up, -k};
        if (2 * error < gap)
            return true;
    }
    return false;
}

/* The locale's decimal point is passed over, and strtod is given none. */
static struct scientific round_to_digits(double value, int count, double *parsed)
{
    char text[64];
    snprintf(text, sizeof text, "%.*e", count - 1, value);
    const char *end = strrchr(text, 'e');
    struct scientific number = {0, (int)strtol(end + 1, NULL, 10) + 1 - count};
    for (const char *at = text; at < end; at++)
        if (*at >= '0' && *at <= '9')
            number.digits = number.digits * 10 + (uint64_t)(*at - '0');
    snprintf(text, sizeof text, "%llue%d", (unsigned long long)number.digits, number.exponent);
    *parsed = strtod(text, NULL);
    return number;
}

/* `value` is finite and above 0. */
static struct scientific shorten(double value)
{
    struct scientific number;
    int count = isnormal(value) ? SAFE_DIGITS : 1;
    bool found = shorten_quickly(value, &number);
    for (; !found; count++) {
        double parsed;
        number = round_to_digits(value, count, &parsed);
        found = count == MOST_DIGITS || parsed == value;
    }
    for (; number.digits % 10 == 0; number.digits /= 10)
        number.exponent++;
    return number;
}

/* `point` of the digits come before the point. It may lie outside them. */
static void put_with_point(struct buffer *out, const char *digits, int count, int point)
{
    int first = (int)min64(point - 1, 0);
    int end = (int)max64(count, point + 1);
    uint8_t *to = buffer_extend(out, (size_t)(end - first) + 1);
    for (int at = first; to && at < end; at++) {
        if (at == point)
            *to++ = '.';
        *to++ = at >= 0 && at < count ? digits[at] : '0';
    }
}

void json_text_real(struct buffer *out, double value)
{
    if (!isfinite(value)) {
        buffer_put_text(out, "null");
        return;
    }
    if (signbit(value))
        buffer_put(out, "-", 1);
    struct scientific number = value == 0 ? (struct scientific){0} : shorten(fabs(value));
    char text[21] = "";
    const char *digits = write_digits(text + sizeof text - 1, number.digits);
    int count = (int)(text + sizeof text - 1 - digits);
    int point = count + number.exponent;
    if (point > -4 && point <= 16)
        put_with_point(out, digits, count, point);
    else
        buffer_printf(out, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1, point - 1);
}

/* Divides a big-endian number by ten, and returns the remainder. */
static unsigned take_digit(uint8_t number[LONGEST_DECIMAL])
{
    unsigned rest = 0;
    for (size_t i = 0; i < LONGEST_DECIMAL; i++) {
        rest = rest << 8 | number[i];
        number[i] = (uint8_t)(rest / 10);
        rest %= 10;
    }
    return rest;
}

void json_text_decimal(struct buffer *out, struct cursor unscaled, int scale)
{
    assert(unscaled.left <= LONGEST_DECIMAL && scale >= 0 && scale <= LARGEST_SCALE);
    bool negative = cursor_peek_be(unscaled, 0, 1) & 0x80;
    uint8_t magnitude[LONGEST_DECIMAL] = {0};
    unsigned carry = negative;
    for (size_t i = 1; i <= unscaled.left; i++) {
        carry += unscaled.data[unscaled.left - i] ^ (negative ? 0xffU : 0);
        magnitude[LONGEST_DECIMAL - i] = (uint8_t)carry;
        carry >>= 8;
    }
    static const uint8_t zero[LONGEST_DECIMAL];
    char text[3 * LONGEST_DECIMAL];
    int count = 0;
    do {
        count++;
        text[sizeof text - (size_t)count] = (char)('0' + take_digit(magnitude));
    } while (memcmp(magnitude, zero, sizeof zero) != 0);
    const char *digits = text + sizeof text - count;
    buffer_put_text(out, negative ? "\"-" : "\"");
    if (scale)
        put_with_point(out, digits, count, count - scale);
    else
        buffer_put(out, digits, (size_t)count);
    buffer_put(out, "\"", 1);
}

/* gmtime_r would count leap seconds in some time zones. The years here start in March. */
static void put_date(struct buffer *out, int64_t days)
{
    enum { ERA_DAYS = 146097, DAYS_BEFORE_1970 = 719468 };
    days += DAYS_BEFORE_1970;
    int64_t era = (days < 0 ? days - ERA_DAYS + 1 : days) / ERA_DAYS;
    int day = (int)(days - era * ERA_DAYS);
    int year = (day - day / 1460 + day / 36524 - day / (ERA_DAYS - 1)) / 365;
    day -= 365 * year + year / 4 - year / 100;
    int month = (5 * day + 2) / 153;
    day -= (153 * month + 2) / 5;
    long long civil_year = era * 400 + year + (month >= 10);
    buffer_printf(out, "%.4lld-%02d-%02d", civil_year, (month + 2) % 12 + 1, day + 1);
}

static void put_time(struct buffer *out, int64_t nanoseconds)
{
    int seconds = (int)(nanoseconds / BILLION);
    int fraction = (int)(nanoseconds % BILLION);
    buffer_printf(out, "%02d:%02d:%02d", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if (fraction % 1000)
        buffer_printf(out, ".%09d", fraction);
    else if (fraction)
        buffer_printf(out, ".%06d", fraction / 1000);
}

void json_text_date(struct buffer *out, int64_t days)
{
    buffer_put(out, "\"", 1);
    put_date(out, days);
    buffer_put(out, "\"", 1);
}

void json_text_time(struct buffer *out, int64_t nanoseconds)
{
    buffer_put(out, "\"", 1);
    put_time(out, nanoseconds);
    buffer_put(out, "\"", 1);
}

void json_text_timestamp(struct buffer *out, int64_t days, int64_t nanoseconds, bool utc)
{
    buffer_put(out, "\"", 1);
    put_date(out, days);
    buffer_put(out, "T", 1);
    put_time(out, nanoseconds);
    buffer_put_text(out, utc ? "+00:00\"" : "\"");
}
