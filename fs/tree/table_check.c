/* What can be wrong with a table whose files are each sound. */
#include "fs/tree/table.h"

#include "core/paimon/rows.h"

static void warn_of_sequences(const struct table_state *state)
{
    const struct table_file *example = NULL;
    size_t count = 0;
    for (size_t i = 0; i < state->dedicated.count; i++) {
        if (state->dedicated.files[i]->max_sequence > state->snapshot->id && count++ == 0)
            example = state->dedicated.files[i];
    }
    if (example)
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
    for (size_t first = 0, end; first < set->count; first = end) {
        struct range rows = set->files[first]->rows;
        for (end = first + 1; end < set->count && set->files[end]->rows.start < rows.end; end++)
            rows.end = max64(rows.end, set->files[end]->rows.end);
        if (end - first > 1 &&
            !rows_walk(req, table, set->files + first, end - first, rows, accept_span, table->io))
            return false;
    }
    return true;
}

/* Finding a row reads the deletion vector of its range. */
static bool check_deletions(struct request *req, const struct table_state *state, int64_t field_id)
{
    struct row_span span;
    for (size_t i = 0; state->snapshot->index_manifest && i < state->normal.count; i++)
        if (!rows_find(req, state, field_id, state->normal.files[i]->rows.start, &span))
            return false;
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
    return any_field < 0 || check_deletions(req, state, any_field);
}

static bool check_table(struct request *req, const struct table_view *view)
{
    if (view->snapshots.start >= view->snapshots.end)
        return true;
    struct table_state *state = state_open_id(req, view->table, view->snapshots.end - 1);
    if (state)
        warn_of_sequences(state);
    bool ok = state && check_rows(req, state);
    cache_release(state);
    return ok;
}

bool tree_verify_tables(struct request *req, struct tree *tree,
                        void (*fail)(void *context, const struct error *failure), void *context)
{
    for (const struct table_view *view = tables_newest(tree->tables); view; view = view->older) {
        struct request check = request_child(req);
        if (check_table(&check, view))
            continue;
        if (!request_check(req))
            return false;
        if (fail)
            fail(context, &check.error);
    }
    return true;
}
