#include "core/paimon/deletions.h"

#include "core/base/text.h"
#include "core/io/read.h"

#include <libdeflate.h>
#include <roaring/roaring.h>
#include <stdlib.h>

enum { MAGIC_32 = 1581511376, MAGIC_64 = 1681511377, SMALLEST_PART = 12 };
/* A vector has its size before it, and its checksum after it. */
enum { VECTOR_FRAME_SIZE = 8 };

/* The positions that share their high 32 bits. */
struct deletion_bitmap {
    uint32_t high;
    roaring_bitmap_t *bitmap;
};

static roaring_bitmap_t *take_bitmap(struct cursor *in)
{
    if (in->left == 0)
        return NULL;
    /* The size comes first because the parser reports short input on stderr. */
    const char *bytes = (const char *)in->data;
    size_t size = roaring_bitmap_portable_deserialize_size(bytes, in->left);
    if (size == 0)
        return NULL;
    cursor_skip(in, size);
    return roaring_bitmap_portable_deserialize_safe(bytes, size);
}

static bool add_part(struct cursor *in, uint32_t high, struct deletion_vector *vector,
                     struct error *err)
{
    roaring_bitmap_t *bitmap = NULL;
    if (vector->count == 0 || high > vector->parts[vector->count - 1].high)
        bitmap = take_bitmap(in);
    if (!bitmap)
        return error_set(err, EDAMAGED, "it holds no valid bitmap");
    vector->parts[vector->count++] = (struct deletion_bitmap){high, bitmap};
    vector->cardinality += (int64_t)roaring_bitmap_get_cardinality(bitmap);
    return true;
}

static bool parse_narrow(struct cursor *in, struct deletion_vector *out, struct error *err)
{
    out->parts = allocate(1, sizeof *out->parts, err);
    if (!out->parts)
        return false;
    return add_part(in, 0, out, err);
}

static bool parse_wide(struct cursor *in, struct deletion_vector *out, struct error *err)
{
    uint64_t count = cursor_le(in, 8);
    if (in->failed || count > in->left / SMALLEST_PART)
        return error_set(err, EDAMAGED, "it counts more bitmaps than it holds");
    out->parts = allocate(count, sizeof *out->parts, err);
    if (!out->parts)
        return false;
    while (out->count < count) {
        uint32_t high = cursor_le32(in);
        if (!add_part(in, high, out, err))
            return false;
    }
    return true;
}

static bool parse_bitmaps(struct cursor *in, struct deletion_vector *out, struct error *err)
{
    uint32_t magic = cursor_be32(in);
    if (magic == MAGIC_32)
        return parse_narrow(in, out, err);
    if (__builtin_bswap32(magic) == MAGIC_64)
        return parse_wide(in, out, err);
    return error_set(err, EREFUSED, "it has the unknown magic %08x", magic);
}

bool deletion_vector_parse(struct cursor bytes, struct deletion_vector *out, struct error *err)
{
    *out = (struct deletion_vector){0};
    uint32_t size = cursor_be32(&bytes);
    struct cursor in = cursor_take(&bytes, size);
    uint32_t expected = cursor_be32(&bytes);
    if (bytes.failed)
        return error_set(err, EDAMAGED, "it is cut short");
    uint32_t crc = libdeflate_crc32(0, in.data, in.left);
    if (crc != expected)
        return error_set(err, EDAMAGED, "it has checksum %08x, expected %08x", crc, expected);
    if (!parse_bitmaps(&in, out, err))
        return false;
    if (in.left)
        return error_set(err, EDAMAGED, "it has bytes after its bitmap");
    return true;
}

bool deletion_vector_contains(const struct deletion_vector *vector, int64_t position)
{
    int64_t high = position >> 32;
    int64_t found;
    FIND_FIRST(found, 0, vector->count, vector->parts[at].high >= high);
    return (size_t)found < vector->count && vector->parts[found].high == high &&
           roaring_bitmap_contains(vector->parts[found].bitmap, (uint32_t)position);
}

void deletion_vector_free(struct deletion_vector *vector)
{
    for (size_t i = 0; i < vector->count; i++)
        roaring_bitmap_free(vector->parts[i].bitmap);
    free(vector->parts);
    *vector = (struct deletion_vector){0};
}

/* Normal files whose rows overlap, and where their vector is. */
struct deletion_group {
    struct range rows;
    const struct table_file *anchor; /* the oldest, from whose first row the vector counts */
    const char *name;                /* of the index file; NULL if no row is deleted */
    const char *directory, *external_path;
    int64_t offset, length, cardinality;
};

struct deletions {
    struct table *table;
    size_t count;
    struct deletion_group groups[];
};

static bool is_older(const struct table_file *a, const struct table_file *b)
{
    if (a->max_sequence != b->max_sequence)
        return a->max_sequence < b->max_sequence;
    return strcmp(a->name, b->name) < 0;
}

static void find_groups(const struct file_set *normal, struct deletions *deletions)
{
    struct deletion_group *group = NULL;
    for (size_t i = 0; i < normal->count; i++) {
        const struct table_file *file = normal->files[i];
        if (!group || file->rows.start >= group->rows.end) {
            group = &deletions->groups[deletions->count++];
            *group = (struct deletion_group){.rows = file->rows, .anchor = file};
        }
        group->rows.end = max64(group->rows.end, file->rows.end);
        if (is_older(file, group->anchor))
            group->anchor = file;
    }
}

/* The first group that ends after `row`, or the count of groups. */
static size_t group_from(const struct deletions *deletions, int64_t row)
{
    int64_t found;
    FIND_FIRST(found, 0, deletions->count, deletions->groups[at].rows.end > row);
    return (size_t)found;
}

struct deletions_reader {
    const struct deletion_scope *scope;
    struct arena *arena;
    struct deletions *deletions;
    const char *name, *external_path; /* of the index file in hand, in the arena */
};

/* As in Paimon, a vector counts only if it is an anchor's. */
static bool add_vector(const struct deletions_reader *reader, const struct avro_value *vector,
                       struct error *err)
{
    const char *name = avro_get_text(vector, "f0");
    int64_t offset = avro_get_number(vector, "f1", -1);
    int64_t length = avro_get_number(vector, "f2", -1);
    if (!name || offset < 0 || length < 0 || offset > INT64_MAX / 2 || length > INT32_MAX)
        return error_set(err, EDAMAGED, "a deletion vector has no valid place");
    const struct table_file *file = file_names_find(reader->scope->by_name, name);
    if (!file)
        return true;
    struct deletions *deletions = reader->deletions;
    size_t number = group_from(deletions, file->rows.start);
    if (number == deletions->count || deletions->groups[number].anchor != file)
        return true;
    struct deletion_group *group = &deletions->groups[number];
    if (group->name)
        return error_set(err, EDAMAGED, "%s has two deletion vectors", name);
    bool beside = schema_switch(reader->scope->schema, "index-file-in-data-file-dir", false);
    group->directory = beside ? file->directory : "index";
    group->name = reader->name;
    group->external_path = reader->external_path;
    group->offset = offset;
    group->length = length;
    group->cardinality = avro_get_number(vector, "_CARDINALITY", -1);
    return true;
}

static bool use_index_file(struct deletions_reader *reader, const char *name,
                           const char *external_path, struct error *err)
{
    reader->name = arena_text(reader->arena, name, err);
    if (!reader->name)
        return false;
    reader->external_path = NULL;
    if (!external_path)
        return true;
    reader->external_path = arena_text(reader->arena, external_path, err);
    return reader->external_path != NULL;
}

static bool add_index_file(struct deletions_reader *reader, const struct avro_value *entry,
                           struct error *err)
{
    const char *type = avro_get_text(entry, "_INDEX_TYPE");
    const char *name = avro_get_text(entry, "_FILE_NAME");
    if (!type || !name)
        return error_set(err, EDAMAGED, "an entry lacks its type or its file");
    if (!text_is(type, "DELETION_VECTORS"))
        return true;
    const struct avro_value *vectors = avro_get_array(entry, "_DELETIONS_VECTORS_RANGES");
    if (avro_get_number(entry, "_KIND", -1) != 0)
        return error_set(err, EREFUSED, "%s is listed, but not as added", name);
    if (!vectors && avro_get_number(entry, "_ROW_COUNT", -1) != 0)
        return error_set(err, EDAMAGED, "%s lacks its deletion vectors' places", name);
    if (!use_index_file(reader, name, avro_get_text(entry, "_EXTERNAL_PATH"), err))
        return false;
    for (size_t i = 0; vectors && i < vectors->count; i++)
        if (!add_vector(reader, &vectors->items[i], err))
            return false;
    return true;
}

static bool read_index_manifest(struct request *req, struct deletions_reader *reader,
                                const char *name)
{
    struct table *table = reader->scope->table;
    struct manifest_records entries;
    bool ok = manifest_records_read(req, table, name, &entries);
    for (size_t i = 0; ok && i < entries.count; i++) {
        ok = add_index_file(reader, &entries.items[i], &req->error);
        if (!ok)
            error_prefix(&req->error, "%s/manifest/%s", table->root, name);
    }
    manifest_records_free(&entries);
    return ok;
}

struct deletions *deletions_load(struct request *req, const struct deletion_scope *scope,
                                 const char *index_manifest, struct arena *arena)
{
    size_t size = sizeof(struct deletions) + scope->normal->count * sizeof(struct deletion_group);
    struct deletions *deletions = arena_allocate(arena, 1, size, &req->error);
    if (!deletions)
        return NULL;
    deletions->table = scope->table;
    find_groups(scope->normal, deletions);
    struct deletions_reader reader = {.scope = scope, .arena = arena, .deletions = deletions};
    if (!read_index_manifest(req, &reader, index_manifest))
        return NULL;
    return deletions;
}

struct cached_vector {
    struct cached cached;
    struct deletion_vector vector;
};

struct vector_load {
    struct table *table;
    const struct deletion_group *group;
};

static void destroy_vector(void *value)
{
    struct cached_vector *loaded = value;
    deletion_vector_free(&loaded->vector);
    free(loaded);
}

static bool check_index_version(struct request *req, struct source *source)
{
    uint8_t version;
    if (!region_read_range(req, region_of(source), &hint_metadata, (struct range){0, 1}, &version))
        return false;
    if (version != 1)
        return error_set(&req->error, EREFUSED, "version %d of the index file is not supported",
                         version);
    return true;
}

static bool parse_range(struct request *req, struct source *source, struct range range,
                        struct deletion_vector *out)
{
    size_t size = (size_t)range_length(range);
    uint8_t *bytes = allocate(size, 1, &req->error);
    if (!bytes)
        return false;
    bool ok = region_read_range(req, region_of(source), &hint_metadata, range, bytes);
    if (ok)
        ok = deletion_vector_parse(cursor_of(bytes, size), out, &req->error);
    free(bytes);
    return ok;
}

static bool read_vector(struct request *req, struct source *source,
                        const struct deletion_group *group, struct cached_vector *loaded)
{
    struct range range = {group->offset, group->offset + group->length};
    if (!range_check(range, source->version.size, &req->error))
        return false;
    if (!check_index_version(req, source))
        return false;
    /* The manifest's length leaves out a 32-bit vector's frame, and includes a 64-bit one's. */
    range.end = min64(range.end + VECTOR_FRAME_SIZE, source->version.size);
    if (!parse_range(req, source, range, &loaded->vector))
        return false;
    loaded->cached.cost = sizeof *loaded + 2 * (size_t)range_length(range) + 256;
    if (group->cardinality >= 0 && group->cardinality != loaded->vector.cardinality)
        return error_set(&req->error, EDAMAGED, "it has %lld rows, but its manifest says %lld",
                         (long long)loaded->vector.cardinality, (long long)group->cardinality);
    return true;
}

static struct cached_vector *vector_of(struct request *req, struct source *source,
                                       const struct deletion_group *group)
{
    struct cached_vector *loaded = allocate(1, sizeof *loaded, &req->error);
    if (!loaded)
        return NULL;
    if (!read_vector(req, source, group, loaded)) {
        error_prefix(&req->error, "%s: the deletion vector at %lld", source->name,
                     (long long)group->offset);
        destroy_vector(loaded);
        return NULL;
    }
    return loaded;
}

static void *load_vector(struct request *req, void *context)
{
    const struct vector_load *load = context;
    const struct deletion_group *group = load->group;
    struct source *source = table_locate(req, load->table, group->directory, group->name,
                                         group->external_path, SOURCE_HEAD);
    if (!source)
        return NULL;
    struct cached_vector *loaded = vector_of(req, source, group);
    source_release(source);
    return loaded;
}

static struct cached_vector *open_vector(struct request *req, struct table *table,
                                         const struct deletion_group *group)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_vector, destroy_vector};
    struct cache_key key;
    if (!table_key(table, &kind, group->directory, group->name, &key, &req->error))
        return NULL;
    key.numbers[0] = group->offset;
    struct vector_load load = {table, group};
    struct cached_vector *loaded = cache_get(req, table->io->cache, &key, &load);
    if (!loaded)
        table_missing_is_damage(&req->error);
    return loaded;
}

bool deletions_contain(struct request *req, const struct deletions *deletions, int64_t row,
                       bool *deleted)
{
    *deleted = false;
    if (!deletions)
        return true;
    size_t number = group_from(deletions, row);
    if (number == deletions->count)
        return true;
    const struct deletion_group *group = &deletions->groups[number];
    if (!group->name || row < group->anchor->rows.start)
        return true;
    struct cached_vector *loaded = open_vector(req, deletions->table, group);
    if (!loaded)
        return false;
    *deleted = deletion_vector_contains(&loaded->vector, row - group->anchor->rows.start);
    cache_release(loaded);
    return true;
}
