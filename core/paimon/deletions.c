#include "core/paimon/deletions.h"

#include "core/base/text.h"
#include "core/paimon/deletion_vector.h"
#include "core/paimon/table_files.h"

#include <stdlib.h>

/* Normal files whose rows overlap, and where their vector is. */
struct group {
    struct range rows;
    const struct table_file *anchor;
    const char *name; /* of the index file; NULL if no row is deleted */
    const char *directory, *external_path;
    int64_t offset, length, cardinality;
};

struct deletions {
    size_t count;
    struct group groups[];
};

static bool is_older(const struct table_file *a, const struct table_file *b)
{
    return a->max_sequence != b->max_sequence ? a->max_sequence < b->max_sequence
                                              : strcmp(a->name, b->name) < 0;
}

static void find_groups(const struct file_set *normal, struct deletions *deletions)
{
    struct group *group = NULL;
    for (size_t i = 0; i < normal->count; i++) {
        const struct table_file *file = normal->files[i];
        if (!group || file->rows.start >= group->rows.end) {
            group = &deletions->groups[deletions->count++];
            *group = (struct group){file->rows, file};
        }
        group->rows.end = max64(group->rows.end, file->rows.end);
        if (is_older(file, group->anchor))
            group->anchor = file;
    }
}

static struct group *group_of(struct deletions *deletions, int64_t row)
{
    int64_t found;
    FIND_FIRST(found, 0, deletions->count, deletions->groups[at].rows.end > row);
    return (size_t)found < deletions->count ? &deletions->groups[found] : NULL;
}

/* `place` has the index file's name and external path. As in Paimon, a vector counts only if it is
 * an anchor's. */
static bool add_vector(struct table_state *state, const struct group *place,
                       const struct avro_value *vector, struct error *err)
{
    const char *name = avro_get_text(vector, "f0");
    int64_t offset = avro_get_number(vector, "f1", -1), length = avro_get_number(vector, "f2", -1);
    if (!name || offset < 0 || length < 0 || offset > INT64_MAX / 2 || length > INT32_MAX)
        return error_set(err, EDAMAGED, "a deletion vector has no valid place");
    const struct table_file *file = state_file_named(state, name);
    struct group *group = file ? group_of(state->deletions, file->rows.start) : NULL;
    if (!group || group->anchor != file)
        return true;
    if (group->name)
        return error_set(err, EDAMAGED, "%s has two deletion vectors", name);
    bool beside = schema_switch(state->schema, "index-file-in-data-file-dir", false);
    group->directory = beside ? file->directory : "index";
    group->name = place->name;
    group->external_path = place->external_path;
    group->offset = offset;
    group->length = length;
    group->cardinality = avro_get_number(vector, "_CARDINALITY", -1);
    return true;
}

static bool add_index_file(struct table_state *state, const struct avro_value *entry,
                           struct error *err)
{
    const char *type = avro_get_text(entry, "_INDEX_TYPE");
    const char *name = avro_get_text(entry, "_FILE_NAME");
    const char *external_path = avro_get_text(entry, "_EXTERNAL_PATH");
    if (!type || !name)
        return error_set(err, EDAMAGED, "an entry lacks its type or its file");
    if (!text_is(type, "DELETION_VECTORS"))
        return true;
    const struct avro_value *vectors = avro_get_array(entry, "_DELETIONS_VECTORS_RANGES");
    if (avro_get_number(entry, "_KIND", -1) != 0)
        return error_set(err, EREFUSED, "%s is listed, but not as added", name);
    if (!vectors && avro_get_number(entry, "_ROW_COUNT", -1) != 0)
        return error_set(err, EDAMAGED, "%s lacks its deletion vectors' places", name);
    struct group place = {.name = arena_text(&state->arena, name, err)};
    if (external_path)
        place.external_path = arena_text(&state->arena, external_path, err);
    bool ok = place.name && (!external_path || place.external_path);
    for (size_t i = 0; ok && vectors && i < vectors->count; i++)
        ok = add_vector(state, &place, &vectors->items[i], err);
    return ok;
}

bool deletions_load(struct request *req, struct table_state *state)
{
    const char *name = state->snapshot->index_manifest;
    if (!name)
        return true;
    size_t size = sizeof(struct deletions) + state->normal.count * sizeof(struct group);
    state->deletions = arena_allocate(&state->arena, 1, size, &req->error);
    if (!state->deletions)
        return false;
    find_groups(&state->normal, state->deletions);
    struct records entries;
    bool ok = records_read(req, state->table, name, &entries);
    for (size_t i = 0; ok && i < entries.count; i++)
        ok = add_index_file(state, &entries.items[i], &req->error) ||
             error_wrap(&req->error, "%s/manifest/%s", state->table->root, name);
    records_free(&entries);
    return ok;
}

struct loaded {
    struct cached cached;
    struct deletion_vector vector;
};

struct wanted {
    struct table *table;
    const struct group *group;
};

static void destroy_vector(void *value)
{
    deletion_vector_free(&((struct loaded *)value)->vector);
    free(value);
}

/* The manifest's length leaves out a 32-bit vector's frame, and includes a 64-bit one's. */
static bool read_vector(struct request *req, struct source *source, const struct group *group,
                        struct loaded *loaded)
{
    uint8_t version;
    struct range range = {group->offset, group->offset + group->length};
    if (!range_check(range, source->version.size, &req->error) ||
        !source_read_metadata(req, source, (struct range){0, 1}, &version))
        return false;
    if (version != 1)
        return error_set(&req->error, EREFUSED, "version %d of the index file is not supported",
                         version);
    range.end = min64(range.end + VECTOR_FRAME_SIZE, source->version.size);
    size_t size = (size_t)range_length(range);
    uint8_t *bytes = allocate(size, 1, &req->error);
    bool ok = bytes && source_read_metadata(req, source, range, bytes) &&
              deletion_vector_parse(cursor_of(bytes, size), &loaded->vector, &req->error);
    free(bytes);
    loaded->cached.cost = sizeof *loaded + 2 * size + 256;
    if (ok && group->cardinality >= 0 && group->cardinality != loaded->vector.cardinality)
        return error_set(&req->error, EDAMAGED, "it has %lld rows, but its manifest says %lld",
                         (long long)loaded->vector.cardinality, (long long)group->cardinality);
    return ok;
}

static void *load_vector(struct request *req, void *context)
{
    const struct wanted *wanted = context;
    const struct group *group = wanted->group;
    struct source *source = table_locate(req, wanted->table, group->directory, group->name,
                                         group->external_path, SOURCE_HEAD);
    struct loaded *loaded = source ? allocate(1, sizeof *loaded, &req->error) : NULL;
    if (loaded && !read_vector(req, source, group, loaded)) {
        error_prefix(&req->error, "%s: the deletion vector at %lld", source->name,
                     (long long)group->offset);
        destroy_vector(loaded);
        loaded = NULL;
    }
    source_release(source);
    return loaded;
}

bool deletions_contain(struct request *req, const struct table_state *state, int64_t row,
                       bool *deleted)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_vector, destroy_vector};
    const struct group *group = state->deletions ? group_of(state->deletions, row) : NULL;
    *deleted = false;
    if (!group || !group->name || row < group->anchor->rows.start)
        return true;
    struct cache_key key;
    if (!table_key(state->table, &kind, group->directory, group->name, &key, &req->error))
        return false;
    key.numbers[0] = group->offset;
    struct loaded *loaded =
        cache_get(req, state->table->io->cache, &key, &(struct wanted){state->table, group});
    if (!loaded) {
        table_missing_is_damage(&req->error);
        return false;
    }
    *deleted = deletion_vector_contains(&loaded->vector, row - group->anchor->rows.start);
    cache_release(loaded);
    return true;
}
