#include "core/records/avro_writer.h"

#include "core/base/json.h"
#include "core/base/text.h"

/* Of a record, or of the record in a union; else NULL. */
static json_t *fields_of(const json_t *type)
{
    json_t *fields = json_object_get(type, "fields");
    for (size_t i = 0; !fields && i < json_array_size(type); i++)
        fields = json_object_get(json_array_get(type, i), "fields");
    return fields;
}

static json_t *field_like(const json_t *fields, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(fields); i++) {
        json_t *field = json_array_get(fields, i);
        if (json_equal(json_object_get(field, "name"), json_object_get(wanted, "name")))
            return field;
    }
    return NULL;
}

static bool is_nullable(const json_t *field)
{
    const json_t *type = json_object_get(field, "type");
    bool found = text_is(json_string_value(type), "null");
    for (size_t i = 0; i < json_array_size(type); i++)
        found |= text_is(json_string_value(json_array_get(type, i)), "null");
    return found;
}

/* Null comes last, because a field's default is of its first branch. */
static bool make_nullable(json_t *field)
{
    if (is_nullable(field))
        return true;
    json_t *type = json_object_get(field, "type");
    return json_is_array(type)
               ? json_array_append_new(type, json_string("null")) == 0
               : json_object_set_new(field, "type", json_pack("[Os]", type, "null")) == 0;
}

static bool join_fields(json_t *ours, const json_t *theirs)
{
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(ours); i++) {
        json_t *field = json_array_get(ours, i), *twin = field_like(theirs, field);
        json_t *inner = fields_of(json_object_get(field, "type"));
        json_t *their_inner = fields_of(json_object_get(twin, "type"));
        ok = (!inner || !their_inner || join_fields(inner, their_inner)) &&
             ((twin && !is_nullable(twin)) || make_nullable(field));
    }
    for (size_t i = 0; ok && i < json_array_size(theirs); i++) {
        json_t *field = json_array_get(theirs, i);
        ok = field_like(ours, field) ||
             (make_nullable(field) && json_array_append(ours, field) == 0);
    }
    return ok;
}

char *avro_join_schemas(const char *one, const char *other, struct error *err)
{
    if (text_is(one, other))
        return text_copy(one, err);
    json_t *schemas[] = {json_loads(one, 0, NULL), json_loads(other, 0, NULL)};
    json_t *fields[] = {fields_of(schemas[0]), fields_of(schemas[1])};
    /* The longer is the later release's, and keeps its order. */
    int longer = json_array_size(fields[1]) > json_array_size(fields[0]);
    struct buffer text = {0};
    bool ok = ((fields[0] && fields[1]) || error_set(err, EDAMAGED, "a schema is no record")) &&
              (join_fields(fields[longer], fields[!longer]) || error_memory(err)) &&
              json_write(json_incref(schemas[longer]), false, &text, err);
    char *joined = ok ? buffer_take_text(&text, err) : NULL;
    buffer_free(&text);
    json_decref(schemas[0]);
    json_decref(schemas[1]);
    return joined;
}
