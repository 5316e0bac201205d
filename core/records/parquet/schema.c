#include "core/records/parquet/schema.h"

#include "core/base/numbers.h"
#include "core/base/text.h"
#include "core/records/json_text.h"
#include "core/records/parquet/thrift.h"

/* Of the file's own tree, in which a list takes two steps. Levels fit a byte. */
enum { DEEPEST = 100, MOST_ELEMENTS = 100000 };

enum { REQUIRED, OPTIONAL, REPEATED };

/* The ids in the union LogicalType. */
enum {
    LOGICAL_NONE,
    LOGICAL_STRING,
    LOGICAL_MAP,
    LOGICAL_LIST,
    LOGICAL_ENUM,
    LOGICAL_DECIMAL,
    LOGICAL_DATE,
    LOGICAL_TIME,
    LOGICAL_TIMESTAMP,
    LOGICAL_INTERVAL,
    LOGICAL_INTEGER,
    LOGICAL_NULL,
    LOGICAL_JSON,
    LOGICAL_BSON,
    LOGICAL_UUID,
    LOGICAL_FLOAT16,
    LOGICAL_TYPES
};

struct annotation {
    int64_t type, scale;
    bool is_unsigned, utc;
};

struct element {
    const char *name;
    int64_t storage, width, repetition, children;
    struct annotation annotation;
};

struct schema_parser {
    struct cursor *in;
    size_t leaves;
    size_t unclaimed; /* elements that no group has counted among its children yet */
    struct arena *arena;
    struct error *err;
};

const struct parquet_field *parquet_member(const struct parquet_field *field, const char *name)
{
    for (size_t i = 0; field->kind == PARQUET_STRUCT && i < field->member_count; i++)
        if (text_is(field->members[i].name, name))
            return &field->members[i];
    return NULL;
}

/* Older writers give only a ConvertedType. */
static struct annotation converted_annotation(const struct thrift_record *element)
{
    static const struct annotation converted[] = {
        {LOGICAL_STRING},
        {LOGICAL_MAP},
        {LOGICAL_MAP},
        {LOGICAL_LIST},
        {LOGICAL_ENUM},
        {LOGICAL_DECIMAL},
        {LOGICAL_DATE},
        {LOGICAL_TIME, 3},
        {LOGICAL_TIME, 6},
        {LOGICAL_TIMESTAMP, 3, .utc = true},
        {LOGICAL_TIMESTAMP, 6, .utc = true},
        {LOGICAL_INTEGER, .is_unsigned = true},
        {LOGICAL_INTEGER, .is_unsigned = true},
        {LOGICAL_INTEGER, .is_unsigned = true},
        {LOGICAL_INTEGER, .is_unsigned = true},
        {LOGICAL_INTEGER},
        {LOGICAL_INTEGER},
        {LOGICAL_INTEGER},
        {LOGICAL_INTEGER},
        {LOGICAL_JSON},
        {LOGICAL_BSON},
        {LOGICAL_INTERVAL},
    };
    int64_t type = thrift_get_number(element, 6, -1);
    if (type < 0 || type >= (int64_t)COUNT_OF(converted))
        return (struct annotation){type == -1 ? LOGICAL_NONE : -1};
    struct annotation annotation = converted[type];
    if (annotation.type == LOGICAL_DECIMAL)
        annotation.scale = thrift_get_number(element, 7, 0);
    return annotation;
}

static struct annotation annotation_of(const struct thrift_record *element)
{
    struct thrift_record logical, details, unit;
    thrift_get_struct(element, 10, &logical);
    /* A newer writer's kind of list says that it is one in the old way too. */
    struct annotation annotation = converted_annotation(element);
    if (logical.first_id == LOGICAL_NONE || annotation.type == LOGICAL_LIST)
        return annotation;
    annotation = (struct annotation){logical.first_id};
    thrift_get_struct(&logical, logical.first_id, &details);
    if (annotation.type == LOGICAL_DECIMAL)
        annotation.scale = thrift_get_number(&details, 1, -1);
    if (annotation.type == LOGICAL_INTEGER)
        annotation.is_unsigned = !thrift_get_number(&details, 2, true);
    if (annotation.type == LOGICAL_TIME || annotation.type == LOGICAL_TIMESTAMP) {
        thrift_get_struct(&details, 2, &unit);
        annotation.scale = unit.first_id >= 1 && unit.first_id <= 3 ? 3 * unit.first_id : -1;
        annotation.utc = thrift_get_number(&details, 1, false);
    }
    return annotation;
}

static bool read_element(struct schema_parser *parser, struct element *out)
{
    struct thrift_record record;
    thrift_read(parser->in, &record);
    struct cursor name = thrift_get_binary(&record, 4);
    if (parser->in->failed || name.failed)
        return error_set(parser->err, EDAMAGED, "its schema is cut short");
    *out = (struct element){
        .name = arena_copy(parser->arena, name, parser->err),
        .storage = thrift_get_number(&record, 1, -1),
        .width = thrift_get_number(&record, 2, 0),
        .repetition = thrift_get_number(&record, 3, REQUIRED),
        .children = thrift_get_number(&record, 5, 0),
        .annotation = annotation_of(&record),
    };
    if (!out->name)
        return false;
    if (out->children < 0 || out->children > (int64_t)parser->unclaimed ||
        out->repetition < REQUIRED || out->repetition > REPEATED)
        return error_set(parser->err, EDAMAGED, "field '%s' of its schema is malformed", out->name);
    parser->unclaimed -= (size_t)out->children;
    return true;
}

static const char *name_of_annotation(int64_t type)
{
    static const char *const names[] = {
        NULL,   "STRING",    "MAP",      "LIST",     "ENUM",      "DECIMAL", "DATE",
        "TIME", "TIMESTAMP", "INTERVAL", "INTEGER",  "UNKNOWN",   "JSON",    "BSON",
        "UUID", "FLOAT16",   "VARIANT",  "GEOMETRY", "GEOGRAPHY",
    };
    return type > 0 && type < (int64_t)COUNT_OF(names) ? names[type] : "a newer writer's";
}

enum {
    INTEGERS = 1 << STORED_INT32 | 1 << STORED_INT64,
    BINARIES = 1 << STORED_BYTE_ARRAY | 1 << STORED_FIXED_BYTES,
};

static bool annotate(struct parquet_field *leaf, const struct annotation *annotation)
{
    static const struct {
        enum parquet_kind kind;
        unsigned storages;
    } types[LOGICAL_TYPES] = {
        [LOGICAL_STRING] = {PARQUET_STRING, BINARIES},
        [LOGICAL_ENUM] = {PARQUET_STRING, BINARIES},
        [LOGICAL_JSON] = {PARQUET_STRING, BINARIES},
        [LOGICAL_DECIMAL] = {PARQUET_DECIMAL, INTEGERS | BINARIES},
        [LOGICAL_DATE] = {PARQUET_DATE, 1 << STORED_INT32},
        [LOGICAL_TIME] = {PARQUET_TIME, INTEGERS},
        [LOGICAL_TIMESTAMP] = {PARQUET_TIMESTAMP, 1 << STORED_INT64},
        [LOGICAL_INTEGER] = {PARQUET_SIGNED, INTEGERS},
        [LOGICAL_FLOAT16] = {PARQUET_REAL, 1 << STORED_FIXED_BYTES},
    };
    int64_t type = annotation->type;
    if (type < 0 || type >= LOGICAL_TYPES || !(types[type].storages >> leaf->storage & 1))
        return false;
    if (annotation->scale < 0 || annotation->scale > LARGEST_SCALE ||
        (type == LOGICAL_FLOAT16 && leaf->width != 2))
        return false;
    leaf->kind = annotation->is_unsigned ? PARQUET_UNSIGNED : types[type].kind;
    leaf->scale = (int)annotation->scale;
    leaf->utc = annotation->utc;
    return true;
}

static bool make_leaf(struct schema_parser *parser, const struct element *element,
                      struct parquet_field *leaf)
{
    static const struct {
        enum parquet_kind kind;
        size_t width;
    } storages[] = {
        [STORED_BOOLEAN] = {PARQUET_BOOLEAN, 1},  [STORED_INT32] = {PARQUET_SIGNED, 4},
        [STORED_INT64] = {PARQUET_SIGNED, 8},     [STORED_INT96] = {PARQUET_TIMESTAMP, 12},
        [STORED_FLOAT] = {PARQUET_REAL, 4},       [STORED_DOUBLE] = {PARQUET_REAL, 8},
        [STORED_BYTE_ARRAY] = {PARQUET_BYTES, 0}, [STORED_FIXED_BYTES] = {PARQUET_BYTES, 0},
    };
    bool is_fixed = element->storage == STORED_FIXED_BYTES;
    if (element->storage < 0 || element->storage >= (int64_t)COUNT_OF(storages) ||
        (is_fixed && (element->width < 1 || element->width > INT32_MAX)))
        return error_set(parser->err, EDAMAGED, "field '%s' of its schema has no valid type",
                         element->name);
    leaf->storage = (enum parquet_storage)element->storage;
    leaf->kind = storages[leaf->storage].kind;
    leaf->width = is_fixed ? (size_t)element->width : storages[leaf->storage].width;
    leaf->leaf_count = 1;
    parser->leaves++;
    int64_t type = element->annotation.type;
    if (type == LOGICAL_NONE || type == LOGICAL_NULL)
        return true;
    if (!annotate(leaf, &element->annotation))
        leaf->refused = name_of_annotation(type);
    return true;
}

/* A list or a map is a group around one repeated field, which has become a list already. */
static void unwrap(struct parquet_field *group, int64_t type)
{
    const struct parquet_field *list = group->members;
    bool is_wrapper = group->member_count == 1 && list->kind == PARQUET_LIST &&
                      list->definition == group->definition &&
                      list->members->definition == list->definition + 1;
    if (!is_wrapper || (type != LOGICAL_LIST && type != LOGICAL_MAP)) {
        group->refused = name_of_annotation(type);
        return;
    }
    struct parquet_field *item = list->members;
    bool is_group = item->kind == PARQUET_STRUCT;
    if (type == LOGICAL_MAP && !(is_group && item->member_count == 2)) {
        group->refused = "MAP without values";
        return;
    }
    /* In the two-level lists of old writers, the repeated field is the item itself. */
    bool is_item = !is_group || item->member_count != 1 || text_is(item->name, "array") ||
                   text_ends_with_nocase(item->name, "_tuple");
    group->kind = type == LOGICAL_MAP ? PARQUET_MAP : PARQUET_LIST;
    group->member_count = type == LOGICAL_MAP ? 2 : 1;
    group->members = type == LOGICAL_LIST && is_item ? item : item->members;
}

static bool read_field(struct schema_parser *parser, const struct parquet_field *parent, int depth,
                       struct parquet_field *field);

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST */
static bool read_members(struct schema_parser *parser, size_t count, int depth,
                         struct parquet_field *group)
{
    if (depth == DEEPEST)
        return error_set(parser->err, EREFUSED, "its fields nest more than %d deep", DEEPEST);
    group->members = arena_allocate(parser->arena, count, sizeof *group->members, parser->err);
    if (!group->members)
        return false;
    group->member_count = count;
    for (size_t i = 0; i < count; i++) {
        if (!read_field(parser, group, depth + 1, &group->members[i]))
            return false;
        if (!group->refused)
            group->refused = group->members[i].refused;
    }
    group->leaf_count = parser->leaves - group->first_leaf;
    if (count == 0)
        group->refused = "a group without fields";
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST */
static bool read_content(struct schema_parser *parser, const struct element *element, int depth,
                         struct parquet_field *field)
{
    if (element->children == 0 && element->storage != -1)
        return make_leaf(parser, element, field);
    if (!read_members(parser, (size_t)element->children, depth, field))
        return false;
    /* Some writers mark the repeated group inside a map as a map too. */
    int64_t type = element->annotation.type;
    if (type != LOGICAL_NONE && !(type == LOGICAL_MAP && element->repetition == REPEATED))
        unwrap(field, type);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST */
static bool read_field(struct schema_parser *parser, const struct parquet_field *parent, int depth,
                       struct parquet_field *field)
{
    struct element element;
    if (!read_element(parser, &element))
        return false;
    *field = (struct parquet_field){
        .name = element.name,
        .column = parent->column ? parent->column : element.name,
        .first_leaf = parser->leaves,
        .definition = parent->definition + (element.repetition == OPTIONAL),
        .repetition = parent->repetition,
    };
    if (element.repetition != REPEATED)
        return read_content(parser, &element, depth, field);
    struct parquet_field *item = arena_allocate(parser->arena, 1, sizeof *item, parser->err);
    if (!item)
        return false;
    *item = *field;
    item->definition++;
    item->repetition++;
    if (!read_content(parser, &element, depth, item))
        return false;
    field->kind = PARQUET_LIST;
    field->members = item;
    field->member_count = 1;
    field->leaf_count = item->leaf_count;
    field->refused = item->refused;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than twice DEEPEST */
static void collect_leaves(const struct parquet_field *field, const struct parquet_field **leaves)
{
    if (field->kind > PARQUET_MAP)
        leaves[field->first_leaf] = field;
    for (size_t i = 0; i < field->member_count; i++)
        collect_leaves(&field->members[i], leaves);
}

bool parquet_schema_read(struct cursor *in, size_t count, struct arena *arena,
                         struct parquet_schema *out, struct error *err)
{
    if (count == 0)
        return error_set(err, EDAMAGED, "its schema is empty");
    if (count > MOST_ELEMENTS)
        return error_set(err, EREFUSED, "its schema has more than %d fields", MOST_ELEMENTS);
    struct schema_parser parser = {.in = in, .unclaimed = count - 1, .arena = arena, .err = err};
    struct element element;
    if (!read_element(&parser, &element))
        return false;
    out->root = (struct parquet_field){.name = element.name};
    if (!read_members(&parser, (size_t)element.children, 0, &out->root))
        return false;
    if (parser.unclaimed)
        return error_set(err, EDAMAGED, "its schema has fields that belong to no group");
    out->leaves = arena_allocate(arena, parser.leaves, sizeof(struct parquet_field *), err);
    if (!out->leaves)
        return false;
    collect_leaves(&out->root, out->leaves);
    return true;
}
