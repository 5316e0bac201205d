#include "core/table/table_files.h"

#include "core/base/text.h"

#include <stdlib.h>

static void destroy_snapshot(void *value)
{
    struct snapshot *snapshot = value;
    source_release(snapshot->source);
    buffer_free(&snapshot->text);
    json_decref(snapshot->json);
    free(snapshot);
}

static bool read_snapshot(struct snapshot *snapshot, struct error *err)
{
    if (!table_slurp(snapshot->source, &snapshot->text, err))
        return false;
    const json_t *json = snapshot->json = json_read(buffer_cursor(&snapshot->text), err);
    if (!json || !table_check_version(json, err))
        return false;
    snapshot->id = json_get_number(json, "id", -1);
    snapshot->schema_id = json_get_number(json, "schemaId", -1);
    snapshot->next_row_id = json_get_number(json, "nextRowId", -1);
    snapshot->base_manifest_list = json_get_text(json, "baseManifestList");
    snapshot->delta_manifest_list = json_get_text(json, "deltaManifestList");
    snapshot->index_manifest = json_get_text(json, "indexManifest");
    snapshot->cached.cost = sizeof *snapshot + JSON_COST * snapshot->text.size;
    return (snapshot->id >= 0 && snapshot->schema_id >= 0 && snapshot->base_manifest_list &&
            snapshot->delta_manifest_list) ||
           error_set(err, EDAMAGED, "it lacks its id, its schema or a manifest list");
}

static void *load_snapshot(void *context, struct error *err)
{
    struct snapshot *snapshot = allocate(1, sizeof *snapshot, err);
    if (!snapshot)
        return NULL;
    snapshot->source = source_retain(context);
    if (read_snapshot(snapshot, err))
        return snapshot;
    error_prefix(err, "%s", snapshot->source->name);
    destroy_snapshot(snapshot);
    return NULL;
}

/* Takes over `source`, which may be NULL. After a rollback an id means another snapshot, so the key
 * is the file's version. */
static struct snapshot *snapshot_of(struct source *source, struct error *err)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_snapshot, destroy_snapshot};
    if (!source)
        return NULL;
    struct snapshot *snapshot =
        cache_get(source->io->cache, &(struct cache_key){&kind, source->id}, source, err);
    source_release(source);
    return snapshot;
}

struct snapshot *snapshot_open(struct table *table, int64_t id, struct error *err)
{
    struct snapshot *snapshot = snapshot_of(table_numbered(table, "snapshot", id, err), err);
    if (!snapshot || snapshot->id == id)
        return snapshot;
    error_format(err, EDAMAGED, "%s: it holds snapshot %lld", snapshot->source->name,
                 (long long)snapshot->id);
    cache_release(snapshot);
    return NULL;
}

struct snapshot *snapshot_of_tag(struct table *table, const char *name, struct error *err)
{
    char *file = text_format(err, "tag-%s", name);
    struct source *source = NULL;
    if (file && text_is_file_name(file))
        source = table_source(table, "tag", file, SOURCE_HEAD, err);
    else if (file)
        error_from_errno(err, ENOENT);
    free(file);
    return snapshot_of(source, err);
}
