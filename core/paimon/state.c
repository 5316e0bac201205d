#include "core/paimon/state.h"

#include "core/paimon/deletions.h"

#include <stdlib.h>

enum { REMOTE_READERS = 32 };

struct state_reader {
    struct table_state *state;
    struct manifest_records lists[2]; /* base, delta */
};

static bool read_list(struct request *req, void *context, int64_t item)
{
    struct state_reader *reader = context;
    struct table *table = reader->state->table;
    const struct snapshot *snapshot = reader->state->snapshot;
    const char *name = item ? snapshot->delta_manifest_list : snapshot->base_manifest_list;
    const char *key = item ? "deltaManifestListSize" : "baseManifestListSize";
    struct manifest_records *list = &reader->lists[item];
    if (!manifest_records_read(req, table, name, list))
        return false;
    /* A list that is cut off between two blocks is still valid Avro. */
    int64_t size = json_get_number(snapshot->json, key, list->size);
    if (size != list->size)
        return error_set(&req->error, EDAMAGED,
                         "%s/manifest/%s: it has %lld bytes, but its snapshot says %lld",
                         table->root, name, (long long)list->size, (long long)size);
    return true;
}

static bool read_manifest(struct request *req, void *context, int64_t item)
{
    const struct state_reader *reader = context;
    struct table_state *state = reader->state;
    int64_t in_base = (int64_t)reader->lists[0].count;
    const struct avro_value *record =
        item < in_base ? &reader->lists[0].items[item] : &reader->lists[1].items[item - in_base];
    const char *name = avro_get_text(record, "_FILE_NAME");
    int64_t added = avro_get_number(record, "_NUM_ADDED_FILES", -1);
    int64_t deleted = avro_get_number(record, "_NUM_DELETED_FILES", -1);
    if (!name || added < 0 || deleted < 0)
        return error_set(&req->error, EDAMAGED, "%s: a manifest list has an incomplete entry",
                         state->snapshot->source->name);
    struct manifest *manifest = manifest_open(req, state->table, name);
    if (!manifest)
        return false;
    state->manifests[item] = manifest;
    if (manifest->entry_count - deleted != added)
        return error_set(&req->error, EDAMAGED,
                         "%s/manifest/%s: it has %lld entries, unlike what its list says",
                         state->table->root, name, (long long)manifest->entry_count);
    return true;
}

static bool read_lists_and_manifests(struct request *req, struct state_reader *reader)
{
    struct table_state *state = reader->state;
    struct parallel_loop loop = {
        .count = COUNT_OF(reader->lists),
        .threads = state->snapshot->source->remote ? REMOTE_READERS : processor_count(),
        .context = reader,
        .work = read_list,
    };
    if (!parallel_run(req, &loop))
        return false;
    size_t count = reader->lists[0].count + reader->lists[1].count;
    state->manifests = arena_allocate(&state->arena, count, sizeof(struct manifest *), &req->error);
    if (!state->manifests)
        return false;
    state->manifest_count = count;
    loop.count = (int64_t)count;
    loop.work = read_manifest;
    return parallel_run(req, &loop);
}

static bool open_manifests(struct request *req, struct table_state *state)
{
    struct state_reader reader = {.state = state};
    bool ok = read_lists_and_manifests(req, &reader);
    manifest_records_free(&reader.lists[0]);
    manifest_records_free(&reader.lists[1]);
    return ok;
}

/* An entry, and its position among those of all manifests. */
struct state_change {
    const struct table_file *file;
    size_t order;
};

static int compare_places(const struct table_file *a, const struct table_file *b)
{
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->directory, b->directory);
}

static int compare_changes(const void *left, const void *right)
{
    const struct state_change *a = left, *b = right;
    int order = compare_places(a->file, b->file);
    return order ? order : compare64((int64_t)a->order, (int64_t)b->order);
}

static const struct table_file **allocate_files(struct table_state *state, size_t count,
                                                struct error *err)
{
    return arena_allocate(&state->arena, count, sizeof(struct table_file *), err);
}

/* A file is live if it was added more often than deleted, and the last addition describes it. */
static bool keep_live(struct table_state *state, const struct state_change *changes, size_t count,
                      struct error *err)
{
    state->by_name.files = allocate_files(state, count, err);
    if (!state->by_name.files)
        return false;
    for (size_t first = 0, next = 0; first < count; first = next) {
        const struct table_file *added = NULL;
        int64_t balance = 0;
        for (; next < count && !compare_places(changes[first].file, changes[next].file); next++) {
            balance += changes[next].file->removed ? -1 : 1;
            if (!changes[next].file->removed)
                added = changes[next].file;
        }
        if (added && balance > 1)
            return error_set(err, EDAMAGED, "%s: %s is added twice", state->snapshot->source->name,
                             added->name);
        if (balance == 1)
            state->by_name.files[state->by_name.count++] = added;
    }
    return true;
}

static bool merge_entries(struct table_state *state, struct error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < state->manifest_count; i++)
        count += state->manifests[i]->count;
    struct state_change *changes = allocate(count, sizeof *changes, err);
    if (!changes)
        return false;
    size_t order = 0;
    for (size_t i = 0; i < state->manifest_count; i++) {
        const struct manifest *manifest = state->manifests[i];
        for (size_t j = 0; j < manifest->count; j++) {
            changes[order] = (struct state_change){&manifest->files[j], order};
            order++;
        }
    }
    qsort(changes, count, sizeof *changes, compare_changes);
    bool ok = keep_live(state, changes, count, err);
    free(changes);
    return ok;
}

enum { ANY_NORMAL = -2, ANY_DEDICATED = -3, ANY_VECTOR = -4 };

static bool belongs(const struct table_file *file, int64_t wanted)
{
    if (wanted == ANY_NORMAL)
        return file->kind == FILE_NORMAL;
    if (wanted == ANY_VECTOR)
        return file->kind == FILE_VECTOR;
    return wanted == ANY_DEDICATED ? file->field_id >= 0 : file->field_id == wanted;
}

/* `wanted` is a field id, or one of ANY_*. */
static bool select_files(struct table_state *state, int64_t wanted, struct file_set *set,
                         struct error *err)
{
    const struct file_names *all = &state->by_name;
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        count += belongs(all->files[i], wanted);
    set->files = allocate_files(state, count, err);
    if (!set->files)
        return false;
    for (size_t i = 0; i < all->count; i++)
        if (belongs(all->files[i], wanted))
            set->files[set->count++] = all->files[i];
    return file_set_prepare(set, &state->arena, err);
}

static bool sort_files(struct table_state *state, struct error *err)
{
    const struct schema *schema = state->schema;
    state->columns =
        arena_allocate(&state->arena, schema->column_count, sizeof *state->columns, err);
    if (!state->columns)
        return false;
    if (!select_files(state, ANY_NORMAL, &state->normal, err))
        return false;
    if (!select_files(state, ANY_VECTOR, &state->vectors, err))
        return false;
    if (!select_files(state, ANY_DEDICATED, &state->dedicated, err))
        return false;
    for (size_t i = 0; i < schema->column_count; i++) {
        if (schema->columns[i].kind == COLUMN_NORMAL)
            continue;
        if (!select_files(state, schema->columns[i].id, &state->columns[i], err))
            return false;
    }
    return true;
}

static bool find_deletions(struct request *req, struct table_state *state)
{
    const char *index_manifest = state->snapshot->index_manifest;
    if (!index_manifest)
        return true;
    struct deletion_scope scope = {
        .table = state->table,
        .schema = state->schema,
        .normal = &state->normal,
        .by_name = &state->by_name,
    };
    state->deletions = deletions_load(req, &scope, index_manifest, &state->arena);
    return state->deletions != NULL;
}

static bool read_state(struct request *req, struct table_state *state)
{
    state->schema = schema_open(req, state->table, state->snapshot->schema_id);
    if (!state->schema)
        return false;
    if (!open_manifests(req, state))
        return false;
    if (!merge_entries(state, &req->error))
        return false;
    if (!sort_files(state, &req->error))
        return false;
    return find_deletions(req, state);
}

static void destroy_state(void *value)
{
    struct table_state *state = value;
    for (size_t i = 0; i < state->manifest_count; i++)
        cache_release(state->manifests[i]);
    cache_release(state->schema);
    cache_release(state->snapshot);
    table_release(state->table);
    arena_free(&state->arena);
    free(state);
}

struct state_load {
    struct table *table;
    struct snapshot *snapshot;
};

static void *load_state(struct request *req, void *context)
{
    const struct state_load *load = context;
    struct table_state *state = allocate(1, sizeof *state, &req->error);
    if (!state)
        return NULL;
    state->table = table_retain(load->table);
    state->snapshot = cache_retain(load->snapshot);
    if (!read_state(req, state)) {
        destroy_state(state);
        return NULL;
    }
    state->cached.cost = sizeof *state + state->arena.size;
    return state;
}

struct table_state *state_open(struct request *req, struct table *table, struct snapshot *snapshot)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_state, destroy_state};
    struct cache_key key = {.kind = &kind, .id = snapshot->source->id};
    struct state_load load = {table, snapshot};
    return cache_get(req, table->io->cache, &key, &load);
}

struct table_state *state_open_id(struct request *req, struct table *table, int64_t snapshot_id)
{
    struct snapshot *snapshot = snapshot_open(req, table, snapshot_id);
    if (!snapshot)
        return NULL;
    struct table_state *state = state_open(req, table, snapshot);
    cache_release(snapshot);
    return state;
}

const struct file_set *state_files(const struct table_state *state, int64_t field_id)
{
    static const struct file_set none;
    const struct column *column = schema_column(state->schema, field_id);
    return column ? &state->columns[column - state->schema->columns] : &none;
}

const struct table_file *state_file_named(const struct table_state *state, const char *name)
{
    return file_names_find(&state->by_name, name);
}
