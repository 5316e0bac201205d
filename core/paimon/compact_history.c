#include "core/paimon/compact_history.h"

#include "core/base/text.h"
#include "core/storage/output.h"

#include <stdio.h>
#include <stdlib.h>

const char *compact_result_name(const json_t *result, struct error *err)
{
    char stem[COMPACT_NAME_SIZE];
    if (!compact_check_version(result, err) || !compact_stem(result, stem, err))
        return NULL;
    const char *name = json_get_text(result, "output"), *rest = name;
    if (name && text_take(&rest, stem) && text_take(&rest, "-") &&
        strspn(rest, "0123456789abcdef") == 16 &&
        (text_is(rest + 16, ".video") || text_is(rest + 16, ".blob")))
        return name;
    error_format(err, EINVAL, "%s",
                 name ? "its output was not written for its task" : "it names no output");
    return NULL;
}

static void note_name(struct compact_history *history, const char *name)
{
    char stem[COMPACT_STEM_LENGTH + 1];
    snprintf(stem, sizeof stem, "%s", name);
    if (text_take(&(const char *){name}, "data-gopfs-")) {
        json_put(&history->added, name, json_true());
        json_put(&history->added, stem, json_true());
    }
}

static bool note_snapshot(struct request *req, struct compact_history *history,
                          const struct snapshot *snapshot)
{
    struct table *table = history->view->table;
    struct records list = {0};
    bool ok = records_read(req, table, snapshot->delta_manifest_list, &list);
    for (size_t i = 0; ok && i < list.count; i++) {
        const char *name = avro_get_text(&list.items[i], "_FILE_NAME");
        struct manifest *manifest = manifest_open(req, table, name ? name : "");
        ok = manifest != NULL;
        for (size_t j = 0; ok && j < manifest->count; j++)
            note_name(history, manifest->files[j].name);
        cache_release(manifest);
    }
    records_free(&list);
    return ok;
}

/* ENOENT once it comes to a snapshot that has expired. */
static bool read_back_to(struct request *req, struct compact_history *history, int64_t planned)
{
    const struct table_state *state = history->view->state;
    if (!history->oldest) {
        history->oldest = state->snapshot->id + 1;
        history->added = json_object();
        for (size_t i = 0; i < state->dedicated.count; i++)
            note_name(history, state->dedicated.files[i]->name);
    }
    for (; history->oldest - 1 > planned; history->oldest--) {
        struct snapshot *snapshot = snapshot_open(req, history->view->table, history->oldest - 1);
        bool ok = snapshot && note_snapshot(req, history, snapshot);
        cache_release(snapshot);
        if (!ok)
            return false;
    }
    return history->added || error_memory(&req->error);
}

bool compact_history_has(struct request *req, struct compact_history *history, int64_t planned,
                         const char *name, bool *found)
{
    bool ok = read_back_to(req, history, planned) || req->error.code == ENOENT;
    *found = json_object_get(history->added, name) != NULL;
    return ok;
}

/* A branch can keep the files of a snapshot that was rolled back. */
static bool check_no_branches(struct request *req, struct table *table)
{
    struct place place = {0};
    bool found = folder_find(req, table->folder, "branch", NULL, &place);
    place_release(&place);
    return found ? error_set(&req->error, EBUSY, "a branch may refer to it")
                 : req->error.code == ENOENT;
}

/* The inputs, beside which the file lies, may be in no snapshot but the planned one. */
static bool remove_output(struct request *req, struct table *table, const json_t *result,
                          const char *name)
{
    if (!check_no_branches(req, table))
        return false;
    int64_t planned = json_get_number(result, "snapshot", 0);
    struct compact_view then = {table, state_open_id(req, table, planned)};
    then.schema = then.state ? cache_retain(then.state->schema) : NULL;
    struct compact_task task = {0};
    bool ok = then.schema && compact_task_read(&then, result, &task, &req->error);
    char *uri = ok ? compact_output_uri(req, &task, name) : NULL;
    ok = uri && output_remove(req, table->io, uri);
    free(uri);
    compact_task_free(&task);
    compact_view_close(&then);
    return ok;
}

void compact_history_discard(struct compact_history *history, const json_t *result)
{
    struct table *table = history->view->table;
    struct request cleanup = request_root();
    const char *name = compact_result_name(result, &cleanup.error);
    if (name &&
        !(read_back_to(&cleanup, history, json_get_number(result, "snapshot", 0)) &&
          (json_object_get(history->added, name) || remove_output(&cleanup, table, result, name))))
        log_warning(&table->io->log, "%s stays behind: %s", name, cleanup.error.text);
}

void compact_history_free(struct compact_history *history)
{
    json_decref(history->added);
}

void compact_discard(struct table *table, const json_t *results)
{
    if (json_array_size(results) == 0)
        return;
    struct compact_view view;
    struct compact_history history = {&view};
    struct request cleanup = request_root();
    if (!compact_view_open(&cleanup, &view, table))
        log_warning(&table->io->log, "unused outputs stay behind: %s", cleanup.error.text);
    else if (view.state)
        for (size_t i = 0; i < json_array_size(results); i++)
            compact_history_discard(&history, json_array_get(results, i));
    compact_history_free(&history);
    compact_view_close(&view);
}
