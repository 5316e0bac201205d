#include "fs/tree/table_check.h"

#include "core/paimon/rows.h"
#include "core/paimon/state.h"

static void warn_of_sequences(const struct table_state *state)
{
    const struct table_file *example = NULL;
    size_t count = 0;
    for (size_t i = 0; i < state->dedicated.count; i++) {
        const struct table_file *file = state->dedicated.files[i];
        if (file->max_sequence <= state->snapshot->id)
            continue;
        if (!example)
            example = file;
        count++;
    }
    if (!example)
        return;
    log_warning(&state->table->io->log,
                "%s: files with a sequence number above the id of snapshot %lld: %zu, such as "
                "%s with %lld. pypaimon 2.1.0 writes these when an append rolls over, and they "
                "hide later updates of their rows. Run gopfs compact before updating them",
                state->table->root, (long long)state->snapshot->id, count, example->name,
                (long long)example->max_sequence);
}

static bool accept_span(struct request *req, void *context, const struct row_span *span)
{
    (void)context;
    (void)span;
    return request_check(req);
}

/* Resolves each stretch of rows whose files overlap. */
static bool check_versions(struct request *req, struct table *table, const struct file_set *set)
{
    size_t end = 0;
    while (end < set->count) {
        size_t first = end;
        struct range rows = set->files[first]->rows;
        for (end = first + 1; end < set->count && set->files[end]->rows.start < rows.end; end++)
            rows.end = max64(rows.end, set->files[end]->rows.end);
        if (end - first == 1)
            continue;
        if (!rows_walk(req, table, set->files + first, end - first, rows, accept_span, NULL))
            return false;
    }
    return true;
}

/* Finding a row reads the deletion vector of its range. */
static bool check_deletions(struct request *req, const struct table_state *state, int64_t field_id)
{
    if (!state->snapshot->index_manifest)
        return true;
    for (size_t i = 0; i < state->normal.count; i++) {
        if (!request_check(req))
            return false;
        struct row_span span;
        if (!rows_find(req, state, field_id, state->normal.files[i]->rows.start, &span))
            return false;
    }
    return true;
}

static bool check_rows(struct request *req, const struct table_state *state)
{
    int64_t any_field = -1;
    for (size_t i = 0; i < state->schema->column_count; i++) {
        const struct column *column = &state->schema->columns[i];
        if (column->kind == COLUMN_NORMAL)
            continue;
        any_field = column->id;
        if (!check_versions(req, state->table, state_files(state, column->id)))
            return false;
    }
    if (any_field < 0)
        return true;
    return check_deletions(req, state, any_field);
}

bool table_check(struct request *req, const struct table_view *view)
{
    if (view->snapshots.start >= view->snapshots.end)
        return true;
    struct table_state *state = state_open_id(req, view->table, view->snapshots.end - 1);
    if (!state)
        return false;
    warn_of_sequences(state);
    bool ok = check_rows(req, state);
    cache_release(state);
    return ok;
}
