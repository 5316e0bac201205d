#include "core/base/json.h"

#include "core/base/text.h"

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
    bool ok = value && json_dump_callback(value, append, out, flags) == 0;
    json_decref(value);
    buffer_put_text(out, "\n");
    return ok ? buffer_check(out, err) : error_memory(err);
}

json_t *json_read(struct cursor text, struct error *err)
{
    json_error_t problem;
    errno = 0;
    json_t *value = json_loadb(text.left ? (const char *)text.data : "", text.left, 0, &problem);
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

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t json_get_number(const json_t *object, const char *key, int64_t otherwise)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}
