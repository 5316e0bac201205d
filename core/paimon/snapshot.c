#include "core/paimon/snapshot.h"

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

static bool read_snapshot(struct request *req, struct snapshot *snapshot)
{
    if (!table_read_source(req, snapshot->source, &snapshot->text))
        return false;
    json_t *json = json_read(buffer_cursor(&snapshot->text), &req->error);
    if (!json)
        return false;
    snapshot->json = json;
    if (!table_check_version(json, &req->error))
        return false;
    snapshot->id = json_get_number(json, "id", -1);
    snapshot->schema_id = json_get_number(json, "schemaId", -1);
    snapshot->next_row_id = json_get_number(json, "nextRowId", -1);
    snapshot->base_manifest_list = json_get_text(json, "baseManifestList");
    snapshot->delta_manifest_list = json_get_text(json, "deltaManifestList");
    snapshot->index_manifest = json_get_text(json, "indexManifest");
    snapshot->cached.cost = sizeof *snapshot + JSON_COST * snapshot->text.size;
    if (snapshot->id < 0 || snapshot->schema_id < 0 || !snapshot->base_manifest_list ||
        !snapshot->delta_manifest_list)
        return error_set(&req->error, EDAMAGED, "it lacks its id, its schema or a manifest list");
    return true;
}

static void *load_snapshot(struct request *req, void *context)
{
    struct snapshot *snapshot = allocate(1, sizeof *snapshot, &req->error);
    if (!snapshot)
        return NULL;
    snapshot->source = source_retain(context);
    if (!read_snapshot(req, snapshot)) {
        error_prefix(&req->error, "%s", snapshot->source->name);
        destroy_snapshot(snapshot);
        return NULL;
    }
    return snapshot;
}

/* Takes over `source`. After a rollback an id means another snapshot, so the key is the file's
 * version. */
static struct snapshot *snapshot_of(struct request *req, struct source *source)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_snapshot, destroy_snapshot};
    struct cache_key key = {.kind = &kind, .id = source->id};
    struct snapshot *snapshot = cache_get(req, source->io->cache, &key, source);
    source_release(source);
    return snapshot;
}

struct snapshot *snapshot_open(struct request *req, struct table *table, int64_t id)
{
    struct source *source = table_numbered(req, table, "snapshot", id);
    if (!source)
        return NULL;
    struct snapshot *snapshot = snapshot_of(req, source);
    if (snapshot && snapshot->id != id) {
        error_format(&req->error, EDAMAGED, "%s: it holds snapshot %lld", snapshot->source->name,
                     (long long)snapshot->id);
        cache_release(snapshot);
        return NULL;
    }
    return snapshot;
}

struct snapshot *snapshot_of_tag(struct request *req, struct table *table, const char *name)
{
    char *file = text_format(&req->error, "tag-%s", name);
    if (!file)
        return NULL;
    struct source *source = NULL;
    if (text_is_file_name(file))
        source = table_source(req, table, "tag", file, SOURCE_HEAD);
    else
        error_from_errno(&req->error, ENOENT);
    free(file);
    if (!source)
        return NULL;
    return snapshot_of(req, source);
}
