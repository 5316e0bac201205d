#include "core/paimon/manifest.h"

#include "core/base/text.h"
#include "core/paimon/partition.h"

#include <stdlib.h>

/* Row ids below this leave room for sums. */
#define ROW_ID_LIMIT (INT64_C(1) << 62)
/* Of memory, for one file's decoded records. */
#define LARGEST_DECODED GIB(1)

static bool open_file(struct request *req, struct table *table, const char *name,
                      struct buffer *bytes, struct avro_file *file)
{
    if (!table_read(req, table, "manifest", name, bytes)) {
        table_missing_is_damage(&req->error);
        return false;
    }
    if (!avro_open(file, buffer_cursor(bytes), &req->error))
        return error_wrap(&req->error, "%s/manifest/%s", table->root, name);
    return true;
}

static bool check_limits(struct request *req, size_t memory)
{
    if (memory > LARGEST_DECODED)
        return error_set(&req->error, EREFUSED, "its records take more than %s",
                         text_of_size(LARGEST_DECODED).text);
    return request_check(req);
}

static bool collect(struct request *req, struct manifest_records *out)
{
    for (size_t capacity = 0;;) {
        if (!check_limits(req, out->arena.size))
            return false;
        struct avro_value *record;
        if (!avro_next(&out->file, &out->arena, &record, &req->error))
            return false;
        if (!record)
            return true;
        if (!array_reserve(&out->items, &capacity, out->count, sizeof *record, &req->error))
            return false;
        out->items[out->count++] = *record;
    }
}

bool manifest_records_read(struct request *req, struct table *table, const char *name,
                           struct manifest_records *out)
{
    *out = (struct manifest_records){0};
    struct buffer bytes = {0};
    bool ok = open_file(req, table, name, &bytes, &out->file);
    if (ok) {
        ok = collect(req, out);
        if (!ok)
            error_prefix(&req->error, "%s/manifest/%s", table->root, name);
    }
    out->size = (int64_t)bytes.size;
    buffer_free(&bytes);
    buffer_free(&out->file.inflated);
    return ok;
}

void manifest_records_free(struct manifest_records *records)
{
    avro_close(&records->file);
    arena_free(&records->arena);
    free(records->items);
    *records = (struct manifest_records){0};
}

struct manifest_load {
    struct table *table;
    const char *name;
};

struct manifest_reader {
    struct table *table;
    const char *name; /* in the manifest's arena */
    struct manifest *manifest;
    size_t capacity;
    struct schema *schema; /* of the entry before */
    struct cursor written; /* the last that was made */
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

/* Names that the schema lacks are Paimon's own, such as _ROW_ID. Most files share their ids. */
static bool find_written(struct manifest_reader *reader, const struct avro_value *names,
                         struct table_file *file, struct error *err)
{
    struct buffer ids = {0};
    for (size_t i = 0; i < names->count; i++) {
        const char *name = avro_text(&names->items[i]);
        const struct column *column = name ? schema_column_named(reader->schema, name) : NULL;
        if (column)
            buffer_put(&ids, &column->id, sizeof column->id);
    }
    buffer_put(&ids, &(int64_t){-1}, sizeof(int64_t));
    bool ok = buffer_check(&ids, err);
    if (ok && !cursor_equals(reader->written, buffer_cursor(&ids))) {
        const char *copy = arena_copy(&reader->manifest->arena, buffer_cursor(&ids), err);
        reader->written = cursor_of(copy, copy ? ids.size : 0);
        ok = copy != NULL;
    }
    file->written = (const void *)reader->written.data;
    buffer_free(&ids);
    return ok;
}

static bool find_fields(struct manifest_reader *reader, const struct avro_value *meta,
                        struct table_file *file, struct error *err)
{
    const struct schema *schema = reader->schema;
    const struct avro_value *names = avro_get_array(meta, "_WRITE_COLS");
    if (file->kind != FILE_VIDEO && file->kind != FILE_BLOB)
        return names && names->count ? find_written(reader, names, file, err) : true;
    const char *name = names && names->count == 1 ? avro_text(&names->items[0]) : NULL;
    const struct column *column = name ? schema_column_named(schema, name) : NULL;
    if (!column)
        return error_set(err, EDAMAGED, "_WRITE_COLS is not one column of schema %lld",
                         (long long)schema->id);
    file->field_id = column->id;
    return true;
}

/* Neighbouring entries mostly share their partition, and then their copy of it. */
static bool find_directory(struct manifest_reader *reader, struct cursor partition,
                           struct table_file *file, struct error *err)
{
    struct manifest *manifest = reader->manifest;
    const struct table_file *last = manifest->count ? &manifest->files[manifest->count - 1] : NULL;
    if (last && last->schema_id == file->schema_id && last->bucket == file->bucket &&
        !partition.failed && cursor_equals(last->partition, partition)) {
        file->partition = last->partition;
        file->directory = last->directory;
        return true;
    }
    struct buffer path = {0};
    if (partition_directory(reader->schema, partition, file->bucket, &path, err))
        file->directory = arena_copy(&manifest->arena, buffer_cursor(&path), err);
    buffer_free(&path);
    if (!file->directory)
        return false;
    const char *copy = arena_copy(&manifest->arena, partition, err);
    file->partition = cursor_of(copy, partition.left);
    return copy != NULL;
}

static bool use_schema(struct request *req, struct manifest_reader *reader, int64_t id)
{
    if (!reader->schema || reader->schema->id != id) {
        cache_release(reader->schema);
        reader->schema = schema_open_of_file(req, reader->table, id);
    }
    return reader->schema != NULL;
}

static bool copy_names(struct arena *arena, const char *name, const char *external_path,
                       struct table_file *file, struct error *err)
{
    file->name = arena_text(arena, name, err);
    if (!file->name)
        return false;
    if (!external_path)
        return true;
    file->external_path = arena_text(arena, external_path, err);
    return file->external_path != NULL;
}

static bool add_file(struct request *req, struct manifest_reader *reader,
                     const struct avro_value *entry, const char *name)
{
    struct error *err = &req->error;
    struct manifest *manifest = reader->manifest;
    const struct avro_value *meta = avro_get(entry, "_FILE");
    struct table_file file = {
        .kind = kind_of(name),
        .field_id = -1,
        .manifest = reader->name,
        .entry = manifest->entry_count,
    };
    if (!copy_names(&manifest->arena, name, avro_get_text(meta, "_EXTERNAL_PATH"), &file, err))
        return false;
    if (!read_numbers(entry, meta, &file, err))
        return false;
    if (!use_schema(req, reader, file.schema_id))
        return false;
    if (!find_fields(reader, meta, &file, err))
        return false;
    if (!find_directory(reader, avro_get_bytes(entry, "_PARTITION"), &file, err))
        return false;
    if (!array_reserve(&manifest->files, &reader->capacity, manifest->count, sizeof file, err))
        return false;
    manifest->files[manifest->count++] = file;
    return true;
}

static bool add_entry(struct request *req, struct manifest_reader *reader,
                      const struct avro_value *entry)
{
    const struct avro_value *meta = avro_get(entry, "_FILE");
    const char *name = avro_get_text(meta, "_FILE_NAME");
    if (!name || !text_is_file_name(name))
        return error_set(&req->error, EDAMAGED, "'%s' is no file name", name ? name : "");
    if (avro_get_number(meta, "_ROW_COUNT", -1) != 0) {
        if (!add_file(req, reader, entry, name))
            return error_wrap(&req->error, "%s", name);
    }
    reader->manifest->entry_count++;
    return true;
}

static size_t cost_of(const struct manifest_reader *reader)
{
    const struct manifest *manifest = reader->manifest;
    return sizeof *manifest + manifest->arena.size + reader->capacity * sizeof *manifest->files;
}

static bool read_entry(struct request *req, struct manifest_reader *reader, struct avro_file *file,
                       bool *ended)
{
    if (!check_limits(req, cost_of(reader)))
        return false;
    struct arena arena = {0};
    struct avro_value *entry;
    bool ok = avro_next(file, &arena, &entry, &req->error);
    *ended = !entry;
    if (entry)
        ok = add_entry(req, reader, entry);
    arena_free(&arena);
    return ok;
}

static bool read_entries(struct request *req, struct manifest_reader *reader,
                         struct avro_file *file)
{
    bool ended = false;
    while (!ended)
        if (!read_entry(req, reader, file, &ended))
            return error_wrap(&req->error, "%s/manifest/%s: entry %lld", reader->table->root,
                              reader->name, (long long)reader->manifest->entry_count);
    return true;
}

static bool read_manifest(struct request *req, const struct manifest_load *load,
                          struct manifest *manifest)
{
    const char *name = arena_text(&manifest->arena, load->name, &req->error);
    if (!name)
        return false;
    struct manifest_reader reader = {.table = load->table, .name = name, .manifest = manifest};
    struct buffer bytes = {0};
    struct avro_file file = {0};
    bool ok = open_file(req, load->table, name, &bytes, &file);
    if (ok)
        ok = read_entries(req, &reader, &file);
    manifest->cached.cost = cost_of(&reader);
    cache_release(reader.schema);
    avro_close(&file);
    buffer_free(&bytes);
    return ok;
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
    struct manifest *manifest = allocate(1, sizeof *manifest, &req->error);
    if (!manifest)
        return NULL;
    if (!read_manifest(req, context, manifest)) {
        destroy_manifest(manifest);
        return NULL;
    }
    return manifest;
}

struct manifest *manifest_open(struct request *req, struct table *table, const char *name)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_manifest, destroy_manifest};
    struct cache_key key;
    if (!table_key(table, &kind, "manifest", name, &key, &req->error))
        return NULL;
    struct manifest_load load = {table, name};
    return cache_get(req, table->io->cache, &key, &load);
}
