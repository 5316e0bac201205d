/* Looking at Avro records and changing them, by field name. */
#include "core/records/avro.h"

#include "core/base/text.h"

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

static bool is(const struct avro_value *value, enum avro_kind kind)
{
    return value && value->type->kind == kind;
}

int64_t avro_get_number(const struct avro_value *record, const char *name, int64_t otherwise)
{
    const struct avro_value *value = avro_get(record, name);
    return is(value, AVRO_INT) || is(value, AVRO_LONG) ? value->number : otherwise;
}

const char *avro_text(const struct avro_value *value)
{
    return is(value, AVRO_STRING) && strlen(value->bytes) == value->count ? value->bytes : NULL;
}

const char *avro_get_text(const struct avro_value *record, const char *name)
{
    return avro_text(avro_get(record, name));
}

struct cursor avro_get_bytes(const struct avro_value *record, const char *name)
{
    const struct avro_value *value = avro_get(record, name);
    return is(value, AVRO_BYTES) ? cursor_of(value->bytes, value->count)
                                 : (struct cursor){.failed = true};
}

struct avro_value *avro_get_array(const struct avro_value *record, const char *name)
{
    struct avro_value *value = avro_get(record, name);
    return is(value, AVRO_ARRAY) ? value : NULL;
}

const struct avro_type *avro_branch(const struct avro_type *type, enum avro_kind kind)
{
    for (size_t i = 0; type->kind == AVRO_UNION && i < type->count; i++)
        if (type->fields[i].type->kind == kind)
            return type->fields[i].type;
    return type->kind == kind ? type : NULL;
}

struct blanker {
    struct arena *arena;
    size_t values;
    struct error *err;
};

static bool blank(struct blanker *blanker, const struct avro_type *type, int depth,
                  struct avro_value *out)
{
    if (type->kind == AVRO_UNION && type->count)
        type = avro_branch(type, AVRO_NULL) ? avro_branch(type, AVRO_NULL) : type->fields[0].type;
    blanker->values += type->count;
    if (type->kind == AVRO_UNION || depth > AVRO_DEEPEST || blanker->values > AVRO_MOST_VALUES)
        return error_set(blanker->err, EREFUSED, "an Avro type has no empty value");
    *out = (struct avro_value){type};
    if (type->kind >= AVRO_FLOAT && type->kind <= AVRO_FIXED) {
        out->count = type->count;
        out->bytes = arena_allocate(blanker->arena, type->count + 1, 1, blanker->err);
        return out->bytes != NULL;
    }
    if (type->kind != AVRO_RECORD)
        return true;
    out->count = type->count;
    out->items = arena_allocate(blanker->arena, type->count, sizeof *out->items, blanker->err);
    for (size_t i = 0; out->items && i < type->count; i++)
        if (!blank(blanker, type->fields[i].type, depth + 1, &out->items[i]))
            return false;
    return out->items != NULL;
}

bool avro_blank(const struct avro_type *type, struct arena *arena, struct avro_value *out,
                struct error *err)
{
    return blank(&(struct blanker){arena, 0, err}, type, 0, out);
}

bool avro_become_number(struct avro_value *value, const struct avro_type *declared, int64_t number,
                        struct error *err)
{
    const struct avro_type *type = avro_branch(declared, AVRO_LONG);
    if (!type && number >= INT32_MIN && number <= INT32_MAX)
        type = avro_branch(declared, AVRO_INT);
    if (!type)
        return error_set(err, EREFUSED, "its Avro type can't hold %lld", (long long)number);
    *value = (struct avro_value){type, .number = number};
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
    if (copy)
        *value = (struct avro_value){type, bytes.left, .bytes = copy};
    return copy != NULL;
}

static const struct avro_type *declared_type(const struct avro_value *record, const char *name,
                                             struct error *err)
{
    const struct avro_field *field = field_named(record, name);
    if (!field)
        error_format(err, EREFUSED, "the Avro record has no field %s", name);
    return field ? field->type : NULL;
}

/* Makes the field null, or an empty array. */
static struct avro_value *set_empty(struct avro_value *record, const char *name,
                                    enum avro_kind kind, struct error *err)
{
    const struct avro_type *declared = declared_type(record, name, err);
    const struct avro_type *type = declared ? avro_branch(declared, kind) : NULL;
    if (declared && !type)
        error_format(err, EREFUSED, "field %s can't be %s", name,
                     kind == AVRO_NULL ? "null" : "an array");
    struct avro_value *value = type ? avro_get(record, name) : NULL;
    if (value)
        *value = (struct avro_value){type};
    return value;
}

bool avro_set_null(struct avro_value *record, const char *name, struct error *err)
{
    return set_empty(record, name, AVRO_NULL, err) != NULL;
}

bool avro_set_number(struct avro_value *record, const char *name, int64_t number, struct error *err)
{
    const struct avro_type *type = declared_type(record, name, err);
    return type && (avro_become_number(avro_get(record, name), type, number, err) ||
                    error_wrap(err, "field %s", name));
}

bool avro_set_bytes(struct avro_value *record, const char *name, struct cursor bytes,
                    struct arena *arena, struct error *err)
{
    const struct avro_type *type = declared_type(record, name, err);
    return type && (avro_become_bytes(avro_get(record, name), type, bytes, arena, err) ||
                    error_wrap(err, "field %s", name));
}

struct avro_value *avro_set_array(struct avro_value *record, const char *name, size_t count,
                                  struct arena *arena, struct error *err)
{
    struct avro_value *items = arena_allocate(arena, count, sizeof *items, err);
    struct avro_value *array = items ? set_empty(record, name, AVRO_ARRAY, err) : NULL;
    if (!array)
        return NULL;
    for (array->items = items; array->count < count; array->count++)
        if (!avro_blank(array->type->fields[0].type, arena, &items[array->count], err))
            return NULL;
    return array;
}
