#include "core/paimon/compact_snapshot.h"

#include "core/base/text.h"
#include "core/storage/output.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int64_t compact_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool compact_write_file(struct request *req, const struct table *table, const char *directory,
                        const char *name, struct cursor content, bool replace)
{
    char *uri = text_format(&req->error, "%s/%s/%s", table->root, directory, name);
    struct output *output = uri ? output_new(req, table->io, uri, replace) : NULL;
    bool ok = output && output_write(req, output, content.data, content.left) &&
              output_commit(req, output);
    output_free(output);
    free(uri);
    return ok;
}

/* Version 4, which is random but for six bits. */
static void make_uuid(char *out, size_t size)
{
    uint64_t high = random_bits(), low = random_bits();
    snprintf(out, size, "%08x-%04x-4%03x-%04x-%012" PRIx64, (unsigned)(high >> 32),
             (unsigned)(high >> 16 & 0xffff), (unsigned)(high & 0xfff),
             (unsigned)(low >> 50 | 0x8000), low & UINT64_C(0xffffffffffff));
}

static int64_t rows_gained(const struct compact_change *changes, size_t count)
{
    int64_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        rows += range_length(changes[i].task.rows);
        for (size_t j = 0; j < changes[i].task.count; j++)
            rows -= range_length(changes[i].task.inputs[j]->rows);
    }
    return rows;
}

/* A copy of the last snapshot, so that what we don't know is carried forward. */
static json_t *next_snapshot(const struct compact_manifests *manifests, int64_t gained)
{
    static const char *const of_one_commit[] = {
        "changelogManifestList", "changelogManifestListSize", "changelogRecordCount", "properties"};
    const struct compact_view *view = manifests->view;
    const struct snapshot *last = view->state->snapshot;
    json_t *json = json_deep_copy(last->json);
    for (size_t i = 0; i < COUNT_OF(of_one_commit); i++)
        json_object_del(json, of_one_commit[i]);
    if (view->schema->id != last->schema_id)
        json_object_del(json, "statistics");
    json_put(&json, "id", json_integer(last->id + 1));
    json_put(&json, "uuid", json_string(manifests->id));
    json_put(&json, "schemaId", json_integer(view->schema->id));
    json_put(&json, "baseManifestList", json_string(manifests->base));
    json_put(&json, "baseManifestListSize", json_integer(manifests->base_size));
    json_put(&json, "deltaManifestList", json_string(manifests->delta));
    json_put(&json, "deltaManifestListSize", json_integer(manifests->delta_size));
    json_put(&json, "commitUser", json_sprintf("gopfs-%s", manifests->id));
    json_put(&json, "commitIdentifier", json_integer(INT64_MAX));
    json_put(&json, "commitKind", json_string("COMPACT"));
    json_put(&json, "writerVersion", json_string("gopfs-" GOPFS_VERSION));
    /* Time travel searches by time, which therefore must not go back with this machine's clock. */
    int64_t time = max64(compact_milliseconds(), json_get_number(last->json, "timeMillis", 0));
    json_put(&json, "timeMillis", json_integer(time));
    json_put(&json, "deltaRecordCount", json_integer(gained));
    int64_t total = json_get_number(last->json, "totalRecordCount", -1);
    if (total >= 0)
        json_put(&json, "totalRecordCount", json_integer(total + gained));
    return json;
}

/* A link() over NFS or a PUT can fail and yet have been carried out, so the file has to tell.
 * `err` holds that failure. */
static bool was_created(struct request *req, const struct compact_manifests *manifests, int64_t id)
{
    struct request why = request_child(req);
    struct snapshot *found = snapshot_open(&why, manifests->view->table, id);
    bool ours = found && text_is(json_get_text(found->json, "uuid"), manifests->id);
    if (found)
        req->error.code = EEXIST;
    else if (why.error.code != ENOENT || req->error.code == EEXIST)
        req->error.code = EUNSURE;
    cache_release(found);
    return ours;
}

/* A free name is not enough: others may have made that snapshot and expired it since, or rolled
 * the table back. Either takes the one before it away. */
static bool check_last(struct request *req, const struct compact_view *view)
{
    const struct snapshot *last = view->state->snapshot;
    struct snapshot *now = snapshot_open(req, view->table, last->id);
    if (!now && req->error.code != ENOENT)
        return false;
    bool same = now && json_equal(now->json, last->json);
    cache_release(now);
    return same ||
           error_set(&req->error, EEXIST, "%s: another writer committed first", view->table->root);
}

static bool create_snapshot(struct request *req, const struct compact_manifests *manifests,
                            struct cursor text)
{
    struct table *table = manifests->view->table;
    int64_t id = manifests->view->state->snapshot->id + 1;
    if (!request_check(req) || !check_last(req, manifests->view))
        return false;
    char name[COMPACT_NAME_SIZE];
    snprintf(name, sizeof name, "snapshot-%" PRId64, id);
    if (!compact_write_file(req, table, "snapshot", name, text, false) &&
        !was_created(req, manifests, id))
        return false;
    const char *number = strchr(name, '-') + 1;
    struct request why = request_child(req);
    if (!compact_write_file(&why, table, "snapshot", "LATEST", cursor_of(number, strlen(number)),
                            true))
        log_warning(&table->io->log, "the hint is out of date: %s", why.error.text);
    return true;
}

bool compact_publish(struct request *req, const struct compact_view *view,
                     const struct compact_change *changes, size_t count)
{
    struct compact_manifests manifests = {view};
    make_uuid(manifests.id, sizeof manifests.id);
    struct buffer text = {0};
    bool ok = compact_manifests_write(req, &manifests, changes, count);
    /* A manifest in doubt leaves none about the snapshot. */
    if (!ok && req->error.code == EUNSURE)
        req->error.code = EIO;
    ok = ok &&
         json_write(next_snapshot(&manifests, rows_gained(changes, count)), true, &text,
                    &req->error) &&
         create_snapshot(req, &manifests, buffer_cursor(&text));
    if (!ok && req->error.code != EUNSURE)
        compact_manifests_remove(&manifests);
    buffer_free(&text);
    return ok;
}
