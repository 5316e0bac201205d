#include "core/paimon/schema.h"

#include "core/base/text.h"

#include <stdlib.h>
#include <strings.h>

const struct column *schema_column(const struct schema *schema, int64_t field_id)
{
    for (size_t i = 0; i < schema->column_count; i++)
        if (schema->columns[i].id == field_id)
            return &schema->columns[i];
    return NULL;
}

const struct column *schema_column_named(const struct schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->column_count; i++)
        if (text_is(schema->columns[i].name, name))
            return &schema->columns[i];
    return NULL;
}

const char *schema_option(const struct schema *schema, const char *key)
{
    return json_get_text(json_object_get(schema->json, "options"), key);
}

bool schema_switch(const struct schema *schema, const char *key, bool otherwise)
{
    const char *value = schema_option(schema, key);
    return value ? strcasecmp(value, "true") == 0 : otherwise;
}

bool type_is(const char *type, const char *name)
{
    size_t size = strcspn(type, " (<");
    return size == strlen(name) && strncasecmp(type, name, size) == 0;
}

struct type_digits type_digits_of(const char *type, int64_t precision)
{
    struct type_digits digits = {precision, 0};
    const char *rest = type + strcspn(type, " (<");
    if (!text_take(&rest, "("))
        return digits;
    if (!text_take_number(&rest, &digits.precision))
        return digits;
    if (!text_take(&rest, ","))
        return digits;
    text_take(&rest, " ");
    text_take_number(&rest, &digits.scale);
    return digits;
}

bool type_is_zoned(const char *type)
{
    return strstr(type, "_LTZ") || strstr(type, "LOCAL TIME ZONE");
}

/* Whether an option, a list with commas, names the column. */
static bool option_names(const struct schema *schema, const char *key, const char *name)
{
    for (const char *rest = schema_option(schema, key); rest; rest = strchr(rest, ',')) {
        rest += strspn(rest, ", \t");
        const char *after = rest;
        if (!text_take(&after, name))
            continue;
        if (strspn(after, " \t") == strcspn(after, ","))
            return true;
    }
    return false;
}

const char *type_of(const json_t *json, const char *member)
{
    const json_t *type = json_object_get(json, member);
    const char *text = json_is_object(type) ? json_get_text(type, "type") : json_string_value(type);
    return text ? text : "";
}

static enum column_kind kind_of(const struct schema *schema, const struct column *column,
                                const json_t *type)
{
    /* Such a column keeps references to its values in the normal files. */
    const char *descriptors = schema_option(schema, "blob-descriptor-field")
                                  ? "blob-descriptor-field"
                                  : "blob.stored-descriptor-fields";
    if (option_names(schema, descriptors, column->name) ||
        option_names(schema, "blob-view-field", column->name))
        return COLUMN_NORMAL;
    if (type_is(column->type, "BLOB"))
        return option_names(schema, "video-frame-field", column->name) ? COLUMN_VIDEO : COLUMN_BLOB;
    if (type_is(column->type, "ARRAY") && type_is(type_of(type, "element"), "BLOB"))
        return COLUMN_ARRAY;
    if (type_is(column->type, "MAP") && type_is(type_of(type, "value"), "BLOB"))
        return COLUMN_MAP;
    return COLUMN_NORMAL;
}

static bool add_column(struct schema *schema, const json_t *field, struct error *err)
{
    struct column column = {
        .id = json_get_number(field, "id", -1),
        .name = json_get_text(field, "name"),
        .type = type_of(field, "type"),
        .field = field,
    };
    if (column.id < 0 || !column.name || !*column.name || !*column.type)
        return error_set(err, EDAMAGED, "a field lacks its id, its name or its type");
    if (schema_column(schema, column.id) || schema_column_named(schema, column.name))
        return error_set(err, EDAMAGED, "field '%s' repeats an id or a name", column.name);
    const json_t *type = json_object_get(field, "type");
    column.kind = kind_of(schema, &column, type);
    if (column.kind == COLUMN_MAP)
        column.key_type = type_of(type, "key");
    schema->columns[schema->column_count++] = column;
    return true;
}

static bool read_columns(struct schema *schema, struct error *err)
{
    const json_t *fields = json_object_get(schema->json, "fields");
    if (json_array_size(fields) == 0)
        return error_set(err, EDAMAGED, "it has no fields");
    schema->columns = allocate(json_array_size(fields), sizeof *schema->columns, err);
    if (!schema->columns)
        return false;
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (!add_column(schema, json_array_get(fields, i), err))
            return false;
    return true;
}

static bool read_partition_keys(struct schema *schema, struct error *err)
{
    const json_t *keys = json_object_get(schema->json, "partitionKeys");
    schema->partition_keys = allocate(json_array_size(keys), sizeof(struct column *), err);
    if (!schema->partition_keys)
        return false;
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *name = json_string_value(json_array_get(keys, i));
        const struct column *column = name ? schema_column_named(schema, name) : NULL;
        if (!column)
            return error_set(err, EDAMAGED, "partition key %zu is no field", i);
        schema->partition_keys[schema->partition_key_count++] = column;
    }
    return true;
}

static bool check_layout(const struct schema *schema, struct error *err)
{
    static const struct {
        const char *key, *usual, *needed;
    } options[] = {
        {"type", "table", "table"},
        {"data-evolution.enabled", "false", "true"},
        {"row-tracking.enabled", "false", "true"},
        {"bucket", "-1", "-1"},
        {"manifest.format", "avro", "avro"},
    };
    if (json_array_size(json_object_get(schema->json, "primaryKeys")))
        return error_set(err, EREFUSED, "a table with a primary key is not supported");
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *value = schema_option(schema, options[i].key);
        if (!value)
            value = options[i].usual;
        if (strcasecmp(value, options[i].needed) != 0)
            return error_set(err, EREFUSED, "a table with %s=%s is not supported", options[i].key,
                             value);
    }
    return true;
}

static void destroy_schema(void *value)
{
    struct schema *schema = value;
    json_decref(schema->json);
    free(schema->columns);
    free(schema->partition_keys);
    free(schema);
}

static bool read_schema(struct request *req, struct schema *schema, struct source *source)
{
    struct buffer text = {0};
    if (table_read_source(req, source, &text))
        schema->json = json_read(buffer_cursor(&text), &req->error);
    schema->cached.cost = sizeof *schema + JSON_COST * text.size;
    buffer_free(&text);
    if (!schema->json)
        return false;
    if (!table_check_version(schema->json, &req->error))
        return false;
    if (!read_columns(schema, &req->error))
        return false;
    return read_partition_keys(schema, &req->error);
}

static struct schema *schema_of(struct request *req, struct source *source, int64_t id)
{
    struct schema *schema = allocate(1, sizeof *schema, &req->error);
    if (!schema)
        return NULL;
    schema->id = id;
    if (!read_schema(req, schema, source)) {
        error_prefix(&req->error, "%s", source->name);
        destroy_schema(schema);
        return NULL;
    }
    return schema;
}

struct schema_load {
    struct table *table;
    int64_t id;
};

static void *load_schema(struct request *req, void *context)
{
    const struct schema_load *load = context;
    struct source *source = table_numbered(req, load->table, "schema", load->id);
    if (!source)
        return NULL;
    struct schema *schema = schema_of(req, source, load->id);
    source_release(source);
    return schema;
}

struct schema *schema_open_of_file(struct request *req, struct table *table, int64_t id)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_schema, destroy_schema};
    struct cache_key key = {.kind = &kind, .id = table->id, .numbers = {id}};
    struct schema_load load = {table, id};
    struct schema *schema = cache_get(req, table->io->cache, &key, &load);
    if (!schema)
        table_missing_is_damage(&req->error);
    return schema;
}

struct schema *schema_open(struct request *req, struct table *table, int64_t id)
{
    struct schema *schema = schema_open_of_file(req, table, id);
    if (!schema)
        return NULL;
    if (check_layout(schema, &req->error))
        return schema;
    error_prefix(&req->error, "%s/schema/schema-%lld", table->root, (long long)id);
    cache_release(schema);
    return NULL;
}

struct schema *schema_latest(struct request *req, struct table *table)
{
    int64_t id;
    if (!table_newest_schema_id(req, table, &id))
        return NULL;
    return schema_open(req, table, id);
}
