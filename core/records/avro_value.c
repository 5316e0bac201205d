#include "core/records/avro_value.h"

#include "core/base/text.h"

#include <assert.h>

static const struct avro_field *field_named(const struct avro_value *record, const char *name)
{
    if (!record || record->type->kind != AVRO_RECORD)
        return NULL;
    for (size_t i = 0; i < record->type->count; i++)
        if (text_is(record->type->fields[i].name, name))
            return &record->type->fields[i];
    return NULL;
}

struct avro_value *avro_get(const struct avro_value *record, const char *name)
{
    const struct avro_field *field = field_named(record, name);
    return field ? &record->items[field - record->type->fields] : NULL;
}

static bool has_kind(const struct avro_value *value, enum avro_kind kind)
{
    return value && value->type->kind == kind;
}

int64_t avro_get_number(const struct avro_value *record, const char *name, int64_t otherwise)
{
    const struct avro_value *value = avro_get(record, name);
    return has_kind(value, AVRO_INT) || has_kind(value, AVRO_LONG) ? value->number : otherwise;
}

const char *avro_text(const struct avro_value *value)
{
    return has_kind(value, AVRO_STRING) && strlen(value->bytes) == value->count ? value->bytes
                                                                                : NULL;
}

const char *avro_get_text(const struct avro_value *record, const char *name)
{
    return avro_text(avro_get(record, name));
}

struct cursor avro_get_bytes(const struct avro_value *record, const char *name)
{
    const struct avro_value *value = avro_get(record, name);
    return has_kind(value, AVRO_BYTES) ? cursor_of(value->bytes, value->count)
                                       : (struct cursor){.failed = true};
}

struct avro_value *avro_get_array(const struct avro_value *record, const char *name)
{
    struct avro_value *value = avro_get(record, name);
    return has_kind(value, AVRO_ARRAY) ? value : NULL;
}

/* A type may hold itself, so the depth and the count of values are bounded. */
struct avro_blank_builder {
    struct arena *arena;
    size_t values;
    struct error *err;
};

static bool make_blank(struct avro_blank_builder *builder, const struct avro_type *type, int depth,
                       struct avro_value *out)
{
    if (type->kind == AVRO_UNION && type->count) {
        const struct avro_type *null = avro_branch(type, AVRO_NULL);
        type = null ? null : type->fields[0].type;
    }
    builder->values += type->count;
    if (type->kind == AVRO_UNION || depth > AVRO_DEEPEST || builder->values > AVRO_MOST_VALUES)
        return error_set(builder->err, EREFUSED, "an Avro type has no empty value");
    *out = (struct avro_value){.type = type};
    if (type->kind >= AVRO_FLOAT && type->kind <= AVRO_FIXED) {
        out->count = type->count;
        out->bytes = arena_allocate(builder->arena, type->count + 1, 1, builder->err);
        return out->bytes != NULL;
    }
    if (type->kind != AVRO_RECORD)
        return true;
    out->count = type->count;
    out->items = arena_allocate(builder->arena, type->count, sizeof *out->items, builder->err);
    if (!out->items)
        return false;
    for (size_t i = 0; i < type->count; i++)
        if (!make_blank(builder, type->fields[i].type, depth + 1, &out->items[i]))
            return false;
    return true;
}

bool avro_blank(const struct avro_type *type, struct arena *arena, struct avro_value *out,
                struct error *err)
{
    struct avro_blank_builder builder = {.arena = arena, .err = err};
    return make_blank(&builder, type, 0, out);
}

bool avro_become_number(struct avro_value *value, const struct avro_type *declared, int64_t number,
                        struct error *err)
{
    const struct avro_type *type = avro_branch(declared, AVRO_LONG);
    if (!type && number >= INT32_MIN && number <= INT32_MAX)
        type = avro_branch(declared, AVRO_INT);
    if (!type)
        return error_set(err, EREFUSED, "its Avro type can't hold %lld", (long long)number);
    *value = (struct avro_value){.type = type, .number = number};
    return true;
}

bool avro_become_bytes(struct avro_value *value, const struct avro_type *declared,
                       struct cursor bytes, struct arena *arena, struct error *err)
{
    const struct avro_type *type = avro_branch(declared, AVRO_STRING);
    if (!type)
        type = avro_branch(declared, AVRO_BYTES);
    if (!type)
        return error_set(err, EREFUSED, "its Avro type can't hold bytes");
    const char *copy = arena_copy(arena, bytes, err);
    if (!copy)
        return false;
    *value = (struct avro_value){.type = type, .count = bytes.left, .bytes = copy};
    return true;
}

static const struct avro_type *declared_type(const struct avro_value *record, const char *name,
                                             struct error *err)
{
    const struct avro_field *field = field_named(record, name);
    if (!field) {
        error_format(err, EREFUSED, "the Avro record has no field %s", name);
        return NULL;
    }
    return field->type;
}

static struct avro_value *set_empty(struct avro_value *record, const char *name,
                                    enum avro_kind kind, struct error *err)
{
    assert(kind == AVRO_NULL || kind == AVRO_ARRAY);
    const struct avro_type *declared = declared_type(record, name, err);
    if (!declared)
        return NULL;
    const struct avro_type *type = avro_branch(declared, kind);
    if (!type) {
        error_format(err, EREFUSED, "field %s can't be %s", name,
                     kind == AVRO_NULL ? "null" : "an array");
        return NULL;
    }
    struct avro_value *value = avro_get(record, name);
    *value = (struct avro_value){.type = type};
    return value;
}

bool avro_set_null(struct avro_value *record, const char *name, struct error *err)
{
    return set_empty(record, name, AVRO_NULL, err) != NULL;
}

bool avro_set_number(struct avro_value *record, const char *name, int64_t number, struct error *err)
{
    const struct avro_type *type = declared_type(record, name, err);
    if (!type)
        return false;
    if (!avro_become_number(avro_get(record, name), type, number, err))
        return error_wrap(err, "field %s", name);
    return true;
}

bool avro_set_bytes(struct avro_value *record, const char *name, struct cursor bytes,
                    struct arena *arena, struct error *err)
{
    const struct avro_type *type = declared_type(record, name, err);
    if (!type)
        return false;
    if (!avro_become_bytes(avro_get(record, name), type, bytes, arena, err))
        return error_wrap(err, "field %s", name);
    return true;
}

struct avro_value *avro_set_array(struct avro_value *record, const char *name, size_t count,
                                  struct arena *arena, struct error *err)
{
    struct avro_value *items = arena_allocate(arena, count, sizeof *items, err);
    if (!items)
        return NULL;
    struct avro_value *array = set_empty(record, name, AVRO_ARRAY, err);
    if (!array)
        return NULL;
    array->items = items;
    for (; array->count < count; array->count++)
        if (!avro_blank(array->type->fields[0].type, arena, &items[array->count], err))
            return NULL;
    return array;
}
