#include "core/records/avro_schema.h"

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

static const struct avro_complex_kind {
    const char *name;
    const char *member; /* that has its content */
    enum avro_kind kind;
} complex_kinds[] = {
    {"record", "fields", AVRO_RECORD}, {"array", "items", AVRO_ARRAY}, {"map", "values", AVRO_MAP},
    {"enum", "symbols", AVRO_ENUM},    {"fixed", "size", AVRO_FIXED},
};

/* A namespace and a name in it. */
struct avro_name {
    struct cursor space;
    const char *last;
};

struct avro_definition {
    struct avro_name name;
    const struct avro_type *type;
    const struct avro_definition *older;
};

struct avro_parser {
    struct arena *arena;
    struct error *err;
    const struct avro_definition *names;
    int name_count, depth;
};

static struct avro_name name_in(struct cursor space, const char *text)
{
    const char *dot = strrchr(text, '.');
    if (!dot)
        return (struct avro_name){space, text};
    return (struct avro_name){cursor_of(text, (size_t)(dot - text)), dot + 1};
}

static const struct avro_type *find_named(const struct avro_parser *parser, struct avro_name name)
{
    for (const struct avro_definition *named = parser->names; named; named = named->older)
        if (text_is(named->name.last, name.last) && cursor_equals(named->name.space, name.space))
            return named->type;
    return NULL;
}

static const struct avro_type *type_named(struct avro_parser *parser, struct cursor space,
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
static bool define(struct avro_parser *parser, const json_t *json, struct cursor *space,
                   const struct avro_type *type)
{
    const char *text = json_get_text(json, "name");
    const char *own = json_get_text(json, "namespace");
    if (!text)
        return error_set(parser->err, EDAMAGED, "a type lacks its name");
    parser->name_count++;
    if (parser->name_count > MOST_NAMES)
        return error_set(parser->err, EREFUSED, "it names more than %d types", MOST_NAMES);
    struct avro_definition *named = arena_allocate(parser->arena, 1, sizeof *named, parser->err);
    if (!named)
        return false;
    struct avro_name name = name_in(own ? cursor_of(own, strlen(own)) : *space, text);
    *named = (struct avro_definition){name, type, parser->names};
    parser->names = named;
    *space = name.space;
    return true;
}

static const struct avro_type *parse(struct avro_parser *parser, const json_t *json,
                                     struct cursor space);

/* Fields are found by name, so a second one would be read, and written again, as the first. */
static bool check_distinct_names(const struct avro_type *record, struct error *err)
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

static bool parse_field(struct avro_parser *parser, const json_t *json, struct cursor space,
                        struct avro_field *field)
{
    const char *name = json_get_text(json, "name");
    if (!name)
        return error_set(parser->err, EDAMAGED, "a field lacks its name");
    field->name = arena_text(parser->arena, name, parser->err);
    if (!field->name)
        return false;
    field->type = parse(parser, json_object_get(json, "type"), space);
    return field->type != NULL;
}

static bool parse_member(struct avro_parser *parser, const json_t *json, struct cursor space,
                         enum avro_kind parent, struct avro_field *member)
{
    if (parent == AVRO_RECORD)
        return parse_field(parser, json, space, member);
    member->type = parse(parser, json, space);
    if (!member->type)
        return false;
    if (parent == AVRO_UNION && member->type->kind == AVRO_UNION)
        return error_set(parser->err, EDAMAGED, "a union holds a union");
    return true;
}

/* `json` lists a record's fields or a union's branches, or is the type of the items. */
static bool parse_members(struct avro_parser *parser, const json_t *json, struct cursor space,
                          struct avro_type *type)
{
    bool is_list = type->kind == AVRO_RECORD || type->kind == AVRO_UNION;
    if (is_list && !json_is_array(json))
        return error_set(parser->err, EDAMAGED, "a record lacks its fields");
    type->count = is_list ? json_array_size(json) : 1;
    struct avro_field *fields =
        arena_allocate(parser->arena, type->count, sizeof *fields, parser->err);
    if (!fields)
        return false;
    type->fields = fields;
    for (size_t i = 0; i < type->count; i++) {
        const json_t *member = is_list ? json_array_get(json, i) : json;
        if (!parse_member(parser, member, space, type->kind, &fields[i]))
            return false;
    }
    if (type->kind == AVRO_RECORD)
        return check_distinct_names(type, parser->err);
    return true;
}

/* `member` of `json` has the type's content; a union is its own. */
static bool parse_content(struct avro_parser *parser, const json_t *json, const char *member,
                          struct cursor space, struct avro_type *type)
{
    if (type->kind == AVRO_RECORD || type->kind == AVRO_ENUM || type->kind == AVRO_FIXED) {
        if (!define(parser, json, &space, type))
            return false;
    }
    const json_t *content = member ? json_object_get(json, member) : json;
    if (type->kind == AVRO_ENUM) {
        type->count = json_array_size(content);
        return true;
    }
    if (type->kind == AVRO_FIXED) {
        int64_t size = json_get_number(json, member, -1);
        if (size < 0)
            return error_set(parser->err, EDAMAGED, "a fixed type lacks its size");
        type->count = (size_t)size;
        return true;
    }
    if (parser->depth == AVRO_DEEPEST)
        return error_set(parser->err, EREFUSED, "it nests deeper than %d", AVRO_DEEPEST);
    parser->depth++;
    bool ok = parse_members(parser, content, space, type);
    parser->depth--;
    return ok;
}

static const struct avro_type *parse_complex(struct avro_parser *parser, const json_t *json,
                                             struct cursor space,
                                             const struct avro_complex_kind *complex)
{
    struct avro_type *type = arena_allocate(parser->arena, 1, sizeof *type, parser->err);
    if (!type)
        return NULL;
    type->kind = complex->kind;
    if (!parse_content(parser, json, complex->member, space, type))
        return NULL;
    return type;
}

static const struct avro_type *parse(struct avro_parser *parser, const json_t *json,
                                     struct cursor space)
{
    static const struct avro_complex_kind union_kind = {.kind = AVRO_UNION};
    if (json_is_array(json))
        return parse_complex(parser, json, space, &union_kind);
    if (json_is_string(json))
        return type_named(parser, space, json_string_value(json));
    const char *name = json_get_text(json, "type");
    if (!name) {
        error_format(parser->err, EDAMAGED, "a type is missing");
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(complex_kinds); i++)
        if (text_is(complex_kinds[i].name, name))
            return parse_complex(parser, json, space, &complex_kinds[i]);
    return type_named(parser, space, name);
}

static const struct avro_type *parse_text(struct cursor text, struct arena *arena,
                                          struct error *err)
{
    errno = 0;
    json_t *json = json_loadb((const char *)text.data, text.left, JSON_DECODE_ANY, NULL);
    if (!json) {
        if (errno == ENOMEM)
            (void)error_memory(err);
        else
            error_format(err, EDAMAGED, "it is not JSON");
        return NULL;
    }
    struct avro_parser parser = {.arena = arena, .err = err};
    const struct avro_type *type = parse(&parser, json, (struct cursor){0});
    json_decref(json);
    return type;
}

const struct avro_type *avro_parse_schema(struct cursor text, struct arena *arena,
                                          struct error *err)
{
    if (text.left > LARGEST_SCHEMA) {
        error_format(err, EREFUSED, "the Avro schema is larger than %d bytes", LARGEST_SCHEMA);
        return NULL;
    }
    const struct avro_type *type = parse_text(text, arena, err);
    if (!type)
        error_prefix(err, "the Avro schema");
    return type;
}

const struct avro_type *avro_branch(const struct avro_type *type, enum avro_kind kind)
{
    for (size_t i = 0; type->kind == AVRO_UNION && i < type->count; i++)
        if (type->fields[i].type->kind == kind)
            return type->fields[i].type;
    return type->kind == kind ? type : NULL;
}
