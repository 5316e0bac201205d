#include "core/base/text.h"

#include "core/base/numbers.h"

#include <ctype.h>
#include <libavutil/avstring.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

char *text_format(struct error *err, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length >= 0)
        return text;
    error_memory(err);
    return NULL;
}

char *text_copy(const char *text, struct error *err)
{
    char *copy = strdup(text);
    if (!copy)
        error_memory(err);
    return copy;
}

bool text_is(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool text_ends_with_nocase(const char *text, const char *suffix)
{
    size_t length = strlen(text), wanted = strlen(suffix);
    return length >= wanted && strcasecmp(text + length - wanted, suffix) == 0;
}

bool text_take(const char **text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0)
        return false;
    *text += length;
    return true;
}

bool text_take_number(const char **text, int64_t *number)
{
    const char *at = *text;
    int64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++) {
        int digit = *at - '0';
        if (value > (INT64_MAX - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    if (at == *text)
        return false;
    *text = at;
    *number = value;
    return true;
}

bool text_to_number(const char *text, int64_t *number)
{
    if (!text_take_number(&text, number))
        return false;
    return !*text;
}

struct unit {
    const char *name;
    double factor;
};

static bool to_quantity(const char *text, const struct unit *units, size_t count, int64_t *out)
{
    char *end;
    double value = strtod(text, &end);
    if (!isdigit((unsigned char)*text) || end != text + strspn(text, "0123456789."))
        return false;
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(end, units[i].name) == 0 && value * units[i].factor < 0x1p60) {
            *out = (int64_t)(value * units[i].factor);
            return true;
        }
    return false;
}

bool text_to_size(const char *text, int64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},         {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},  {"KiB", 0x1p10},
        {"M", 0x1p20},   {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},   {"GB", 0x1p30},
        {"GiB", 0x1p30}, {"T", 0x1p40},  {"TB", 0x1p40},  {"TiB", 0x1p40},
    };
    return to_quantity(text, units, COUNT_OF(units), bytes);
}

bool text_to_duration(const char *text, int64_t *nanoseconds)
{
    static const struct unit units[] = {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"m", 60e9}};
    return to_quantity(text, units, COUNT_OF(units), nanoseconds);
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

struct size_text text_of_size(int64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 999.95 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    struct size_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit ? 1 : 0, value, units[unit]);
    return out;
}

uint64_t text_hash(const char *text, uint64_t seed)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325) ^ seed;
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return hash ^ hash >> 29;
}

void text_escape(const char *text, char *out, size_t size)
{
    size_t length = 0;
    for (; *text && length + 5 <= size; text++) {
        uint8_t byte = (uint8_t)*text;
        if (byte < 0x20 || byte == 0x7f)
            length += (size_t)snprintf(out + length, 5, "\\x%02x", byte);
        else
            out[length++] = *text;
    }
    out[length] = '\0';
}

void text_put_escaped(struct buffer *out, const char *text)
{
    for (char escaped[5]; *text; text++) {
        text_escape(text, escaped, sizeof escaped);
        buffer_put_text(out, escaped);
    }
}

void text_put_encoded(struct buffer *out, const char *text, size_t size, const char *keep)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)text[i];
        if (byte && byte < 0x80 && (isalnum(byte) || strchr("-._~", byte) || strchr(keep, byte)))
            buffer_put(out, &byte, 1);
        else
            buffer_printf(out, "%%%02X", byte);
    }
}

void text_decode(char *text)
{
    char *out = text;
    for (; *text; text++) {
        long byte = 0;
        if (*text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]))
            byte = strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
        *out++ = (char)(byte ? byte : *text);
        text += byte ? 2 : 0;
    }
    *out = '\0';
}

size_t text_character_size(const char *text)
{
    const uint8_t *start = (const uint8_t *)text;
    if (*start < 0x80)
        return *start != 0;
    const uint8_t *end = start;
    int32_t code;
    int status =
        av_utf8_decode(&code, &end, start + strnlen(text, 4), AV_UTF8_FLAG_ACCEPT_NON_CHARACTERS);
    return status < 0 ? 0 : (size_t)(end - start);
}

bool text_is_file_name(const char *name)
{
    return *name && !text_is(name, ".") && !text_is(name, "..") && !strchr(name, '/') &&
           strlen(name) <= NAME_MAX;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
