#include "core/paimon/state.h"

#include "core/base/text.h"
#include "core/paimon/deletions.h"
#include "core/paimon/table_files.h"

#include <stdlib.h>

enum { REMOTE_READERS = 32 };

struct loading {
    struct table *table;
    struct snapshot *snapshot;
    struct table_state *state;
    struct records lists[2]; /* base, delta */
};

/* A list that is cut off between two blocks is still valid Avro. */
static bool read_list(struct request *req, void *context, int64_t item)
{
    struct loading *loading = context;
    const struct snapshot *snapshot = loading->snapshot;
    const char *name = item ? snapshot->delta_manifest_list : snapshot->base_manifest_list;
    const char *key = item ? "deltaManifestListSize" : "baseManifestListSize";
    struct records *list = &loading->lists[item];
    if (!records_read(req, loading->table, name, list))
        return false;
    int64_t size = json_get_number(snapshot->json, key, list->size);
    return size == list->size ||
           error_set(&req->error, EDAMAGED,
                     "%s/manifest/%s: it has %lld bytes, but its snapshot says %lld",
                     loading->table->root, name, (long long)list->size, (long long)size);
}

static bool read_manifest(struct request *req, void *context, int64_t item)
{
    struct loading *loading = context;
    int64_t in_base = (int64_t)loading->lists[0].count;
    const struct avro_value *record =
        item < in_base ? &loading->lists[0].items[item] : &loading->lists[1].items[item - in_base];
    const char *name = avro_get_text(record, "_FILE_NAME");
    int64_t added = avro_get_number(record, "_NUM_ADDED_FILES", -1);
    int64_t deleted = avro_get_number(record, "_NUM_DELETED_FILES", -1);
    if (!name || added < 0 || deleted < 0)
        return error_set(&req->error, EDAMAGED, "%s: a manifest list has an incomplete entry",
                         loading->snapshot->source->name);
    const struct manifest *manifest = loading->state->manifests[item] =
        manifest_open(req, loading->table, name);
    return manifest && (manifest->entry_count - deleted == added ||
                        error_set(&req->error, EDAMAGED,
                                  "%s/manifest/%s: it has %lld entries, unlike what its list says",
                                  loading->table->root, name, (long long)manifest->entry_count));
}

static bool read_manifests(struct request *req, struct loading *loading)
{
    struct table_state *state = loading->state;
    int threads = loading->snapshot->source->remote ? REMOTE_READERS : processor_count();
    if (!parallel_run(req, &(struct parallel_loop){2, threads, loading, read_list}))
        return false;
    size_t count = loading->lists[0].count + loading->lists[1].count;
    state->manifests = arena_allocate(&state->arena, count, sizeof(struct manifest *), &req->error);
    if (!state->manifests)
        return false;
    state->manifest_count = count;
    return parallel_run(req,
                        &(struct parallel_loop){(int64_t)count, threads, loading, read_manifest});
}

struct change {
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
    const struct change *a = left, *b = right;
    int order = compare_places(a->file, b->file);
    return order ? order : compare64((int64_t)a->order, (int64_t)b->order);
}

static bool make_room(struct table_state *state, struct file_set *set, size_t count,
                      struct error *err)
{
    set->files = arena_allocate(&state->arena, count, sizeof(struct table_file *), err);
    return set->files != NULL;
}

/* A file is live if it was added more often than deleted, and the last addition describes it. */
static bool keep_live(struct table_state *state, const struct change *changes, size_t count,
                      struct error *err)
{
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
    struct change *changes = allocate(count, sizeof *changes, err);
    if (!changes)
        return false;
    for (size_t i = 0, order = 0; i < state->manifest_count; i++)
        for (size_t entry = 0; entry < state->manifests[i]->count; entry++, order++)
            changes[order] = (struct change){&state->manifests[i]->files[entry], order};
    qsort(changes, count, sizeof *changes, compare_changes);
    bool ok =
        make_room(state, &state->by_name, count, err) && keep_live(state, changes, count, err);
    free(changes);
    return ok;
}

enum { ANY_NORMAL = -2, ANY_DEDICATED = -3 };

static bool belongs(const struct table_file *file, int64_t wanted)
{
    if (wanted == ANY_NORMAL)
        return file->kind == FILE_NORMAL;
    return wanted == ANY_DEDICATED ? file->field_id >= 0 : file->field_id == wanted;
}

/* `wanted` is a field id, ANY_NORMAL or ANY_DEDICATED. */
static bool select_files(struct table_state *state, int64_t wanted, struct file_set *set,
                         struct error *err)
{
    const struct file_set *all = &state->by_name;
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        count += belongs(all->files[i], wanted);
    if (!make_room(state, set, count, err))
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
    bool ok = state->columns && select_files(state, ANY_NORMAL, &state->normal, err) &&
              select_files(state, ANY_DEDICATED, &state->dedicated, err);
    for (size_t i = 0; ok && i < schema->column_count; i++)
        ok = schema->columns[i].kind == COLUMN_NORMAL ||
             select_files(state, schema->columns[i].id, &state->columns[i], err);
    return ok;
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

static void *load_state(struct request *req, void *context)
{
    struct loading *loading = context;
    struct table_state *state = loading->state = allocate(1, sizeof *state, &req->error);
    if (!state)
        return NULL;
    state->table = table_retain(loading->table);
    state->snapshot = cache_retain(loading->snapshot);
    state->schema = schema_open(req, state->table, state->snapshot->schema_id);
    bool ok = state->schema && read_manifests(req, loading) && merge_entries(state, &req->error) &&
              sort_files(state, &req->error) && deletions_load(req, state);
    records_free(&loading->lists[0]);
    records_free(&loading->lists[1]);
    state->cached.cost = sizeof *state + state->arena.size;
    if (ok)
        return state;
    destroy_state(state);
    return NULL;
}

struct table_state *state_open(struct request *req, struct table *table, struct snapshot *snapshot)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_state, destroy_state};
    struct cache_key key = {&kind, snapshot->source->id};
    return cache_get(req, table->io->cache, &key, &(struct loading){table, snapshot});
}

struct table_state *state_open_id(struct request *req, struct table *table, int64_t snapshot_id)
{
    struct snapshot *snapshot = snapshot_open(req, table, snapshot_id);
    struct table_state *state = snapshot ? state_open(req, table, snapshot) : NULL;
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
    const struct file_set *all = &state->by_name;
    int64_t found;
    FIND_FIRST(found, 0, all->count, strcmp(all->files[at]->name, name) >= 0);
    return (size_t)found < all->count && text_is(all->files[found]->name, name) ? all->files[found]
                                                                                : NULL;
}
