#include "core/base/json.h"

#include "core/base/text.h"

#include <stdlib.h>

json_t *json_bytes(const char *text)
{
    return json_string_nocheck(text);
}

json_t *json_text(const char *text)
{
    struct buffer valid = {0};
    while (*text) {
        size_t size = text_character_size(text);
        buffer_put(&valid, size ? text : "\xef\xbf\xbd", size ? size : 3);
        text += size ? size : 1;
    }
    json_t *string = valid.failed ? NULL : json_string(buffer_text(&valid));
    buffer_free(&valid);
    return string;
}

void json_put(json_t **object, const char *key, json_t *value)
{
    if (json_object_set_new(*object, key, value) != 0) {
        json_decref(*object);
        *object = NULL;
    }
}

void json_push(json_t **array, json_t *value)
{
    if (json_array_append_new(*array, value) != 0) {
        json_decref(*array);
        *array = NULL;
    }
}

static int append(const char *text, size_t size, void *out)
{
    buffer_put(out, text, size);
    return 0;
}

bool json_write(json_t *value, bool indented, struct buffer *out, struct error *err)
{
    size_t flags = JSON_REAL_PRECISION(15) | JSON_INDENT(indented ? 2 : 0);
    int status = value ? json_dump_callback(value, append, out, flags) : -1;
    json_decref(value);
    buffer_put_text(out, "\n");
    if (status != 0)
        return error_memory(err);
    return buffer_check(out, err);
}

static json_t *read_object(struct cursor text, size_t flags, struct error *err)
{
    json_error_t problem;
    errno = 0;
    json_t *value =
        json_loadb(text.left ? (const char *)text.data : "", text.left, flags, &problem);
    if (json_is_object(value))
        return value;
    if (!value && errno == ENOMEM)
        (void)error_memory(err);
    else if (value || problem.line <= 1)
        error_format(err, EDAMAGED, "not a JSON object");
    else
        error_format(err, EDAMAGED, "not a JSON object (line %d)", problem.line);
    json_decref(value);
    return NULL;
}

json_t *json_read(struct cursor text, struct error *err)
{
    return read_object(text, 0, err);
}

typedef bool string_change(json_t *string);

/* False for want of memory, or if `change` fails. */
static bool change_strings(json_t *value, string_change *change)
{
    if (json_is_string(value))
        return change(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!change_strings(json_array_get(value, i), change))
            return false;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!change_strings(json_object_iter_value(at), change))
            return false;
    return true;
}

/* Frees `text`. */
static bool replace_string(json_t *string, struct buffer *text)
{
    int status =
        text->failed ? -1 : json_string_setn_nocheck(string, buffer_text(text), text->size);
    buffer_free(text);
    return status == 0;
}

static bool is_utf8(const char *text)
{
    for (size_t size = text_character_size(text); size; size = text_character_size(text))
        text += size;
    return !*text;
}

static bool escape_bytes(json_t *string)
{
    const char *text = json_string_value(string);
    if (is_utf8(text))
        return true;
    struct buffer escaped = {0};
    while (*text) {
        size_t size = text_character_size(text);
        if (size)
            buffer_put(&escaped, text, size);
        else
            buffer_printf(&escaped, "%c%02x", 0, (uint8_t)*text);
        text += size ? size : 1;
    }
    return replace_string(string, &escaped);
}

static bool unescape_bytes(json_t *string)
{
    const char *text = json_string_value(string);
    const char *end = text + json_string_length(string);
    if (text + strlen(text) == end)
        return true;
    struct buffer bytes = {0};
    for (; text < end; text++) {
        uint8_t byte = (uint8_t)*text;
        if (!byte && end - text > 2) {
            byte = (uint8_t)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        /* A name with a zero byte in it would silently become a shorter one. */
        if (!byte) {
            buffer_free(&bytes);
            errno = EILSEQ;
            return false;
        }
        buffer_put(&bytes, &byte, 1);
    }
    return replace_string(string, &bytes);
}

char *json_encode_message(json_t *value, struct error *err)
{
    struct buffer text = {0};
    bool escaped = value ? change_strings(value, escape_bytes) : false;
    int status = escaped ? json_dump_callback(value, append, &text, JSON_COMPACT) : -1;
    json_decref(value);
    text.failed |= status != 0;
    return buffer_take_text(&text, err);
}

json_t *json_decode_message(const char *text, struct error *err)
{
    json_t *value = read_object(cursor_of(text, strlen(text)), JSON_ALLOW_NUL, err);
    if (!value)
        return NULL;
    errno = 0;
    if (change_strings(value, unescape_bytes))
        return value;
    if (errno == EILSEQ)
        error_format(err, EDAMAGED, "a string has a zero byte");
    else
        error_memory(err);
    json_decref(value);
    return NULL;
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t json_get_number(const json_t *object, const char *key, int64_t otherwise)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}
