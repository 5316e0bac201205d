#include "core/paimon/compact_history.h"

#include "core/base/text.h"
#include "core/paimon/compact_task.h"
#include "core/storage/output.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_output_name(const char *name, const char *stem)
{
    enum { RANDOM_DIGITS = 16 };
    if (!text_take(&name, stem))
        return false;
    if (*name != '-' || strspn(name + 1, "0123456789abcdef") != RANDOM_DIGITS)
        return false;
    const char *extension = name + 1 + RANDOM_DIGITS;
    return text_is(extension, ".video") || text_is(extension, ".blob");
}

const char *compact_result_name(const json_t *result, struct error *err)
{
    if (!compact_check_version(result, err))
        return NULL;
    char stem[COMPACT_NAME_SIZE];
    if (!compact_stem(result, stem, err))
        return NULL;
    const char *name = json_get_text(result, "output");
    if (!name) {
        error_format(err, EINVAL, "it names no output");
        return NULL;
    }
    if (!is_output_name(name, stem)) {
        error_format(err, EINVAL, "its output was not written for its task");
        return NULL;
    }
    return name;
}

static void note_name(struct compact_history *history, const char *name)
{
    if (strncmp(name, COMPACT_PREFIX, strlen(COMPACT_PREFIX)) != 0)
        return;
    char stem[COMPACT_STEM_LENGTH + 1];
    snprintf(stem, sizeof stem, "%s", name);
    json_put(&history->added, name, json_true());
    json_put(&history->added, stem, json_true());
}

static bool note_manifest(struct request *req, struct compact_history *history,
                          const struct avro_value *record)
{
    const char *name = avro_get_text(record, "_FILE_NAME");
    struct manifest *manifest = manifest_open(req, history->view->table, name ? name : "");
    if (!manifest)
        return false;
    for (size_t i = 0; i < manifest->count; i++)
        note_name(history, manifest->files[i].name);
    cache_release(manifest);
    return true;
}

static bool note_snapshot(struct request *req, struct compact_history *history, int64_t id)
{
    struct table *table = history->view->table;
    struct snapshot *snapshot = snapshot_open(req, table, id);
    if (!snapshot)
        return false;
    struct manifest_records list;
    bool ok = manifest_records_read(req, table, snapshot->delta_manifest_list, &list);
    for (size_t i = 0; ok && i < list.count; i++)
        ok = note_manifest(req, history, &list.items[i]);
    manifest_records_free(&list);
    cache_release(snapshot);
    return ok;
}

/* ENOENT once it comes to a snapshot that has expired. */
static bool read_back_to(struct request *req, struct compact_history *history, int64_t planned)
{
    const struct table_state *state = history->view->state;
    assert(state);
    if (!history->oldest) {
        history->oldest = state->snapshot->id + 1;
        history->added = json_object();
        for (size_t i = 0; i < state->dedicated.count; i++)
            note_name(history, state->dedicated.files[i]->name);
    }
    for (; history->oldest - 1 > planned; history->oldest--) {
        if (!request_check(req))
            return false;
        if (!note_snapshot(req, history, history->oldest - 1))
            return false;
    }
    if (!history->added)
        return error_memory(&req->error);
    return true;
}

bool compact_history_has(struct request *req, struct compact_history *history, int64_t planned,
                         const char *name, bool *found)
{
    bool complete = read_back_to(req, history, planned);
    if (!complete && req->error.code != ENOENT)
        return false;
    *found = json_object_get(history->added, name) != NULL;
    return true;
}

void compact_history_free(struct compact_history *history)
{
    json_decref(history->added);
}

/* A branch can keep the files of a snapshot that was rolled back. */
static bool check_no_branches(struct request *req, struct table *table)
{
    struct place place;
    if (!table_find_entry(req, table->folder, "branch", &place))
        return false;
    bool found = place.folder || place.source;
    place_release(&place);
    if (found)
        return error_set(&req->error, EBUSY, "a branch may refer to it");
    return true;
}

/* The inputs, beside which the file lies, may be in no snapshot but the planned one. */
static char *output_uri_of(struct request *req, struct table *table, const json_t *result,
                           const char *name)
{
    struct table_state *state = state_open_id(req, table, json_get_number(result, "snapshot", 0));
    if (!state)
        return NULL;
    struct compact_view then = {.table = table, .state = state, .schema = state->schema};
    struct compact_task task;
    char *uri = NULL;
    if (compact_task_read(&then, result, &task, &req->error))
        uri = compact_output_uri(req, &task, name);
    compact_task_free(&task);
    cache_release(state);
    return uri;
}

static bool remove_if_unused(struct request *req, struct compact_history *history,
                             const json_t *result, const char *name)
{
    struct table *table = history->view->table;
    if (!read_back_to(req, history, json_get_number(result, "snapshot", 0)))
        return false;
    if (json_object_get(history->added, name))
        return true;
    if (!check_no_branches(req, table))
        return false;
    char *uri = output_uri_of(req, table, result, name);
    if (!uri)
        return false;
    bool ok = output_remove(req, table->io, uri);
    free(uri);
    return ok;
}

static void discard_result(struct compact_history *history, const json_t *result)
{
    struct table *table = history->view->table;
    struct request cleanup = compact_cleanup_request(table);
    const char *name = compact_result_name(result, &cleanup.error);
    if (!name)
        return;
    if (!remove_if_unused(&cleanup, history, result, name))
        log_warning(&table->io->log, "%s stays behind: %s", name, cleanup.error.text);
}

void compact_discard(struct table *table, const json_t *results)
{
    if (json_array_size(results) == 0)
        return;
    struct request cleanup = compact_cleanup_request(table);
    struct compact_view view;
    if (!compact_view_open(&cleanup, &view, table)) {
        log_warning(&table->io->log, "unused outputs stay behind: %s", cleanup.error.text);
    } else if (view.state) {
        struct compact_history history = {.view = &view};
        for (size_t i = 0; i < json_array_size(results); i++)
            discard_result(&history, json_array_get(results, i));
        compact_history_free(&history);
    }
    compact_view_close(&view);
}
