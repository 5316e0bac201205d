/* An Avro schema's JSON, turned into types. */
#include "core/records/avro.h"

#include "core/base/json.h"
#include "core/base/numbers.h"
#include "core/base/text.h"

enum { MOST_NAMES = 1024, LARGEST_SCHEMA = 1 << 20 };

static const struct {
    const char *name;
    struct avro_type type;
} primitives[] = {
    {"null", {AVRO_NULL}},   {"boolean", {AVRO_BOOLEAN}}, {"int", {AVRO_INT}},
    {"long", {AVRO_LONG}},   {"float", {AVRO_FLOAT, 4}},  {"double", {AVRO_DOUBLE, 8}},
    {"bytes", {AVRO_BYTES}}, {"string", {AVRO_STRING}},
};

/* A namespace and a name in it. */
struct name {
    struct cursor space;
    const char *last;
};

struct named {
    struct name name;
    const struct avro_type *type;
    const struct named *older;
};

struct parser {
    struct arena *arena;
    struct error *err;
    const struct named *names;
    int name_count, depth;
};

static struct name name_in(struct cursor space, const char *text)
{
    const char *dot = strrchr(text, '.');
    return dot ? (struct name){cursor_of(text, (size_t)(dot - text)), dot + 1}
               : (struct name){space, text};
}

static const struct avro_type *find_named(const struct parser *parser, struct name name)
{
    for (const struct named *named = parser->names; named; named = named->older)
        if (text_is(named->name.last, name.last) && cursor_equals(named->name.space, name.space))
            return named->type;
    return NULL;
}

static const struct avro_type *type_named(struct parser *parser, struct cursor space,
                                          const char *text)
{
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (text_is(primitives[i].name, text))
            return &primitives[i].type;
    const struct avro_type *type = find_named(parser, name_in(space, text));
    if (!type)
        type = find_named(parser, name_in((struct cursor){0}, text));
    if (!type)
        error_format(parser->err, EDAMAGED, "it has the unknown type '%s'", text);
    return type;
}

/* Also moves `space` to the type's own. */
static bool define(struct parser *parser, const json_t *json, struct cursor *space,
                   const struct avro_type *type)
{
    const char *text = json_get_text(json, "name"), *own = json_get_text(json, "namespace");
    if (!text)
        return error_set(parser->err, EDAMAGED, "a type lacks its name");
    if (++parser->name_count > MOST_NAMES)
        return error_set(parser->err, EREFUSED, "it names more than %d types", MOST_NAMES);
    struct named *named = arena_allocate(parser->arena, 1, sizeof *named, parser->err);
    if (!named)
        return false;
    struct name name = name_in(own ? cursor_of(own, strlen(own)) : *space, text);
    *named = (struct named){name, type, parser->names};
    parser->names = named;
    *space = name.space;
    return true;
}

static const struct avro_type *parse(struct parser *parser, const json_t *json,
                                     struct cursor space);

/* Fields are found by name, so a second one would be read, and written again, as the first. */
static bool has_distinct_names(const struct avro_type *record, struct error *err)
{
    json_t *seen = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < record->count; i++) {
        const char *name = record->fields[i].name;
        if (json_object_get(seen, name))
            ok = error_set(err, EDAMAGED, "a record has two fields named '%s'", name);
        else if (json_object_set_new(seen, name, json_null()) != 0)
            ok = error_memory(err);
    }
    json_decref(seen);
    return ok;
}

/* `json` lists a record's fields or a union's branches, or is the type of the items. */
static bool parse_members(struct parser *parser, const json_t *json, struct cursor space,
                          struct avro_type *type)
{
    bool is_list = type->kind == AVRO_RECORD || type->kind == AVRO_UNION;
    if (is_list && !json_is_array(json))
        return error_set(parser->err, EDAMAGED, "a record lacks its fields");
    type->count = is_list ? json_array_size(json) : 1;
    struct avro_field *fields =
        arena_allocate(parser->arena, type->count, sizeof *fields, parser->err);
    type->fields = fields;
    for (size_t i = 0; fields && i < type->count; i++) {
        const json_t *member = is_list ? json_array_get(json, i) : json;
        if (type->kind == AVRO_RECORD) {
            const char *name = json_get_text(member, "name");
            if (!name)
                return error_set(parser->err, EDAMAGED, "a field lacks its name");
            fields[i].name = arena_text(parser->arena, name, parser->err);
            if (!fields[i].name)
                return false;
            member = json_object_get(member, "type");
        }
        fields[i].type = parse(parser, member, space);
        if (!fields[i].type)
            return false;
        if (type->kind == AVRO_UNION && fields[i].type->kind == AVRO_UNION)
            return error_set(parser->err, EDAMAGED, "a union holds a union");
    }
    return fields && (type->kind != AVRO_RECORD || has_distinct_names(type, parser->err));
}

static bool parse_complex(struct parser *parser, const json_t *json, const char *member,
                          struct cursor space, struct avro_type *type)
{
    const json_t *content = member ? json_object_get(json, member) : json;
    bool named = type->kind == AVRO_RECORD || type->kind == AVRO_ENUM || type->kind == AVRO_FIXED;
    if (named && !define(parser, json, &space, type))
        return false;
    if (type->kind == AVRO_ENUM) {
        type->count = json_array_size(content);
        return true;
    }
    if (type->kind == AVRO_FIXED) {
        int64_t size = json_get_number(json, member, -1);
        type->count = (size_t)size;
        return size >= 0 || error_set(parser->err, EDAMAGED, "a fixed type lacks its size");
    }
    if (++parser->depth > AVRO_DEEPEST)
        return error_set(parser->err, EREFUSED, "it nests deeper than %d", AVRO_DEEPEST);
    bool ok = parse_members(parser, content, space, type);
    parser->depth--;
    return ok;
}

static const struct avro_type *parse(struct parser *parser, const json_t *json, struct cursor space)
{
    static const struct {
        const char *name, *member;
        enum avro_kind kind;
    } complex[] = {
        {"record", "fields", AVRO_RECORD}, {"array", "items", AVRO_ARRAY},
        {"map", "values", AVRO_MAP},       {"enum", "symbols", AVRO_ENUM},
        {"fixed", "size", AVRO_FIXED},
    };
    enum avro_kind kind = AVRO_UNION;
    const char *member = NULL;
    if (!json_is_array(json)) {
        const char *name =
            json_is_string(json) ? json_string_value(json) : json_get_text(json, "type");
        if (!name) {
            error_format(parser->err, EDAMAGED, "a type is missing");
            return NULL;
        }
        size_t i = 0;
        while (i < COUNT_OF(complex) && !text_is(complex[i].name, name))
            i++;
        if (i == COUNT_OF(complex) || json_is_string(json))
            return type_named(parser, space, name);
        kind = complex[i].kind;
        member = complex[i].member;
    }
    struct avro_type *type = arena_allocate(parser->arena, 1, sizeof *type, parser->err);
    if (!type)
        return NULL;
    type->kind = kind;
    return parse_complex(parser, json, member, space, type) ? type : NULL;
}

const struct avro_type *avro_parse_schema(struct cursor text, struct arena *arena,
                                          struct error *err)
{
    if (text.left > LARGEST_SCHEMA) {
        error_format(err, EREFUSED, "the Avro schema is larger than %d bytes", LARGEST_SCHEMA);
        return NULL;
    }
    errno = 0;
    json_t *json = json_loadb((const char *)text.data, text.left, JSON_DECODE_ANY, NULL);
    if (!json && errno == ENOMEM)
        (void)error_memory(err);
    else if (!json)
        error_format(err, EDAMAGED, "it is not JSON");
    const struct avro_type *type =
        json ? parse(&(struct parser){arena, err}, json, (struct cursor){0}) : NULL;
    json_decref(json);
    if (!type)
        error_prefix(err, "the Avro schema");
    return type;
}
