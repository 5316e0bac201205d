#include "core/paimon/manifest.h"

#include "core/base/text.h"
#include "core/paimon/partition.h"
#include "core/paimon/table_files.h"

#include <stdlib.h>

/* Row ids below this leave room for sums. */
#define ROW_ID_LIMIT (INT64_C(1) << 62)
/* Of memory, for one file's decoded records. */
#define LARGEST_DECODED GIB(1)

static bool open_file(struct request *req, struct table *table, const char *name,
                      struct buffer *bytes, struct avro_file *file)
{
    if (table_read(req, table, "manifest", name, bytes))
        return avro_open(file, buffer_cursor(bytes), &req->error) ||
               error_wrap(&req->error, "%s/manifest/%s", table->root, name);
    table_missing_is_damage(&req->error);
    return false;
}

static bool may_go_on(struct request *req, size_t memory)
{
    if (memory > LARGEST_DECODED)
        return error_set(&req->error, EREFUSED, "its records take more than %s",
                         text_of_size(LARGEST_DECODED).text);
    return request_check(req);
}

static bool collect(struct request *req, struct records *out)
{
    for (size_t capacity = 0; may_go_on(req, out->arena.size);) {
        struct avro_value *record;
        if (!avro_next(&out->file, &out->arena, &record, &req->error))
            return false;
        if (!record)
            return true;
        if (!array_reserve(&out->items, &capacity, out->count, sizeof *record, &req->error))
            return false;
        out->items[out->count++] = *record;
    }
    return false;
}

bool records_read(struct request *req, struct table *table, const char *name, struct records *out)
{
    *out = (struct records){0};
    struct buffer bytes = {0};
    bool ok = open_file(req, table, name, &bytes, &out->file) &&
              (collect(req, out) || error_wrap(&req->error, "%s/manifest/%s", table->root, name));
    out->size = (int64_t)bytes.size;
    buffer_free(&bytes);
    buffer_free(&out->file.inflated);
    return ok;
}

void records_free(struct records *records)
{
    avro_close(&records->file);
    arena_free(&records->arena);
    free(records->items);
    *records = (struct records){0};
}

struct reading {
    struct table *table;
    const char *name;
    struct manifest *manifest;
    size_t capacity;
    struct schema *schema; /* of the entry before */
};

static enum file_kind kind_of(const char *name)
{
    if (text_ends_with_nocase(name, ".video"))
        return FILE_VIDEO;
    if (text_ends_with_nocase(name, ".blob"))
        return FILE_BLOB;
    return strstr(name, ".vector.") ? FILE_VECTOR : FILE_NORMAL;
}

static bool read_numbers(const struct avro_value *entry, const struct avro_value *meta,
                         struct table_file *file, struct error *err)
{
    int64_t kind, count;
    const struct {
        const struct avro_value *record;
        const char *name;
        int64_t *value, limit;
    } numbers[] = {
        {entry, "_KIND", &kind, 2},
        {entry, "_BUCKET", &file->bucket, INT32_MAX},
        {meta, "_LEVEL", &file->level, INT32_MAX},
        {meta, "_FILE_SIZE", &file->size, INT64_MAX},
        {meta, "_SCHEMA_ID", &file->schema_id, INT64_MAX},
        {meta, "_FIRST_ROW_ID", &file->rows.start, ROW_ID_LIMIT},
        {meta, "_ROW_COUNT", &count, ROW_ID_LIMIT},
        {meta, "_MIN_SEQUENCE_NUMBER", &file->min_sequence, INT64_MAX},
        {meta, "_MAX_SEQUENCE_NUMBER", &file->max_sequence, INT64_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        *numbers[i].value = avro_get_number(numbers[i].record, numbers[i].name, -1);
        if (*numbers[i].value < 0 || *numbers[i].value >= numbers[i].limit)
            return error_set(err, EDAMAGED, "it has no valid %s", numbers[i].name);
    }
    file->removed = kind == 1;
    file->rows.end = file->rows.start + count;
    return true;
}

static bool find_field(const struct schema *schema, const struct avro_value *meta,
                       struct table_file *file, struct error *err)
{
    if (file->kind != FILE_VIDEO && file->kind != FILE_BLOB)
        return true;
    const struct avro_value *names = avro_get_array(meta, "_WRITE_COLS");
    const char *name = names && names->count == 1 ? avro_text(&names->items[0]) : NULL;
    const struct column *column = name ? schema_column_named(schema, name) : NULL;
    if (!column)
        return error_set(err, EDAMAGED, "_WRITE_COLS is not one column of schema %lld",
                         (long long)schema->id);
    file->field_id = column->id;
    return true;
}

static bool find_directory(struct request *req, struct reading *reading, struct cursor partition,
                           struct table_file *file)
{
    struct manifest *manifest = reading->manifest;
    const struct table_file *last = manifest->count ? &manifest->files[manifest->count - 1] : NULL;
    if (last && last->schema_id == file->schema_id && last->bucket == file->bucket &&
        !partition.failed && cursor_equals(last->partition, partition)) {
        file->partition = last->partition;
        file->directory = last->directory;
        return true;
    }
    struct buffer path = {0};
    if (partition_directory(req, reading->schema, partition, file->bucket, &path))
        file->directory = arena_copy(&manifest->arena, buffer_cursor(&path), &req->error);
    buffer_free(&path);
    file->partition =
        cursor_of(arena_copy(&manifest->arena, partition, &req->error), partition.left);
    return file->directory && file->partition.data;
}

static bool use_schema(struct request *req, struct reading *reading, int64_t id)
{
    if (!reading->schema || reading->schema->id != id) {
        cache_release(reading->schema);
        reading->schema = schema_open(req, reading->table, id);
    }
    return reading->schema != NULL;
}

static bool add_entry(struct request *req, struct reading *reading, const struct avro_value *entry,
                      int64_t number)
{
    struct manifest *manifest = reading->manifest;
    const struct avro_value *meta = avro_get(entry, "_FILE");
    const char *name = avro_get_text(meta, "_FILE_NAME");
    const char *external_path = avro_get_text(meta, "_EXTERNAL_PATH");
    if (!name || !text_is_file_name(name))
        return error_set(&req->error, EDAMAGED, "'%s' is no file name", name ? name : "");
    if (avro_get_number(meta, "_ROW_COUNT", -1) == 0)
        return true;
    struct table_file file = {kind_of(name), .field_id = -1, .manifest = reading->name,
                              .entry = number};
    file.name = arena_text(&manifest->arena, name, &req->error);
    if (external_path)
        file.external_path = arena_text(&manifest->arena, external_path, &req->error);
    if (!file.name || (external_path && !file.external_path) ||
        !read_numbers(entry, meta, &file, &req->error) ||
        !use_schema(req, reading, file.schema_id) ||
        !find_field(reading->schema, meta, &file, &req->error) ||
        !find_directory(req, reading, avro_get_bytes(entry, "_PARTITION"), &file) ||
        !array_reserve(&manifest->files, &reading->capacity, manifest->count, sizeof file,
                       &req->error))
        return error_wrap(&req->error, "%s", name);
    manifest->files[manifest->count++] = file;
    return true;
}

static size_t cost_of(const struct reading *reading)
{
    const struct manifest *manifest = reading->manifest;
    return sizeof *manifest + manifest->arena.size + reading->capacity * sizeof *manifest->files;
}

static bool read_entries(struct request *req, struct reading *reading, struct avro_file *file)
{
    for (int64_t number = 0;; number++) {
        struct arena arena = {0};
        struct avro_value *entry = NULL;
        bool ok = may_go_on(req, cost_of(reading)) &&
                  avro_next(file, &arena, &entry, &req->error) &&
                  (!entry || add_entry(req, reading, entry, number));
        arena_free(&arena);
        if (!ok)
            return error_wrap(&req->error, "%s/manifest/%s: entry %lld", reading->table->root,
                              reading->name, (long long)number);
        if (!entry) {
            reading->manifest->entry_count = number;
            return true;
        }
    }
}

static void destroy_manifest(void *value)
{
    struct manifest *manifest = value;
    arena_free(&manifest->arena);
    free(manifest->files);
    free(manifest);
}

static void *load_manifest(struct request *req, void *context)
{
    struct reading *reading = context;
    struct manifest *manifest = reading->manifest = allocate(1, sizeof *manifest, &req->error);
    if (!manifest)
        return NULL;
    struct buffer bytes = {0};
    struct avro_file file = {0};
    reading->name = arena_text(&manifest->arena, reading->name, &req->error);
    bool ok = reading->name && open_file(req, reading->table, reading->name, &bytes, &file) &&
              read_entries(req, reading, &file);
    manifest->cached.cost = cost_of(reading);
    cache_release(reading->schema);
    avro_close(&file);
    buffer_free(&bytes);
    if (ok)
        return manifest;
    destroy_manifest(manifest);
    return NULL;
}

struct manifest *manifest_open(struct request *req, struct table *table, const char *name)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_manifest, destroy_manifest};
    struct cache_key key;
    if (!table_key(table, &kind, "manifest", name, &key, &req->error))
        return NULL;
    return cache_get(req, table->io->cache, &key, &(struct reading){table, name});
}
