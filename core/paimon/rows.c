#include "core/paimon/rows.h"

#include "core/paimon/deletions.h"

#include <assert.h>
#include <stdlib.h>

/* These give a row's kind, and shorten `*end` to where that may change. */

static enum row_kind kind_in_pack(const struct pack *pack, int64_t row, int64_t *end)
{
    const struct pack_run *run = pack_run_of(pack, row);
    *end = min64(*end, run->first_row + run->rows);
    if (run->video == PACK_PLACEHOLDER)
        return ROW_PLACEHOLDER;
    return run->video == PACK_NULL ? ROW_NULL : ROW_VALUE;
}

static enum row_kind kind_in_blob(const struct blob *blob, int64_t row, int64_t *end)
{
    /* An older file may cut the span short, and then we would look at the same rows again. */
    enum { LONGEST_SPAN = 256 };
    enum blob_kind kind = blob_kind_of(blob, row);
    int64_t next = row + 1;
    int64_t limit = min64(min64(*end, blob->row_count), row + LONGEST_SPAN);
    while (next < limit && blob_kind_of(blob, next) == kind)
        next++;
    *end = next;
    if (kind == BLOB_PLACEHOLDER)
        return ROW_PLACEHOLDER;
    return kind == BLOB_NULL ? ROW_NULL : ROW_VALUE;
}

/* Lets `file` decide a span that holds placeholders so far. */
static bool consult(struct request *req, struct table *table, const struct table_file *file,
                    struct row_span *span)
{
    assert(file->rows.start <= span->rows.start && span->rows.start < file->rows.end);
    struct dedicated_footer footer;
    if (!table_file_footer(req, table, file, &footer))
        return false;
    int64_t row = span->rows.start - file->rows.start;
    int64_t end = span->rows.end - file->rows.start;
    if (footer.pack)
        span->kind = kind_in_pack(footer.pack, row, &end);
    else
        span->kind = kind_in_blob(footer.blob, row, &end);
    span->rows.end = file->rows.start + end;
    if (span->kind != ROW_PLACEHOLDER) {
        span->file = file;
        span->file_row = row;
    }
    dedicated_footer_close(&footer);
    return true;
}

/* The files that cover a row. */
struct row_versions {
    const struct table_file **files;
    size_t count, capacity;
    struct error *err;
};

static bool add_version(void *context, const struct table_file *file)
{
    struct row_versions *versions = context;
    if (!array_reserve(&versions->files, &versions->capacity, versions->count,
                       sizeof(struct table_file *), versions->err))
        return false;
    versions->files[versions->count++] = file;
    return true;
}

static int newest_first(const void *a, const void *b)
{
    return compare64((*(const struct table_file *const *)b)->max_sequence,
                     (*(const struct table_file *const *)a)->max_sequence);
}

static bool find_versions(const struct table *table, const struct file_set *set, int64_t row,
                          struct row_versions *versions)
{
    if (!file_set_visit(set, (struct range){row, row + 1}, add_version, versions))
        return false;
    const struct table_file **files = versions->files;
    if (versions->count > 1)
        qsort(files, versions->count, sizeof(struct table_file *), newest_first);
    for (size_t i = 1; i < versions->count; i++)
        if (files[i - 1]->max_sequence == files[i]->max_sequence)
            return error_set(versions->err, EDAMAGED,
                             "%s: %s and %s both hold row %lld with sequence number %lld",
                             table->root, files[i - 1]->name, files[i]->name, (long long)row,
                             (long long)files[i]->max_sequence);
    return true;
}

static bool consult_versions(struct request *req, struct table *table,
                             const struct row_versions *versions, struct row_span *span)
{
    span->kind = versions->count ? ROW_PLACEHOLDER : ROW_MISSING;
    for (size_t i = 0; i < versions->count && !span->file; i++) {
        /* The deadline is for the loads to meet, so that what is cached is found after it too. */
        if (request_is_cancelled(req))
            return request_check(req);
        if (!consult(req, table, versions->files[i], span))
            return false;
    }
    return true;
}

/* The span that starts `rows`, inside which no file may start. ROW_MISSING if none covers it. */
static bool resolve(struct request *req, struct table *table, const struct file_set *set,
                    struct range rows, struct row_span *span)
{
    *span = (struct row_span){.rows = rows};
    struct row_versions versions = {.err = &req->error};
    bool ok = find_versions(table, set, rows.start, &versions);
    if (ok)
        ok = consult_versions(req, table, &versions, span);
    free(versions.files);
    return ok;
}

static bool check_kind(const struct table_state *state, int64_t field_id,
                       const struct table_file *file, struct error *err)
{
    const struct column *column = schema_column(state->schema, field_id);
    assert(column); /* any other field id has no files */
    if ((column->kind == COLUMN_VIDEO) != (file->kind == FILE_VIDEO))
        return error_set(err, EREFUSED, "%s: %s is not the kind of file that column '%s' has",
                         state->table->root, file->name, column->name);
    return true;
}

/* Where the next file starts, or else where `rows` end. */
static int64_t end_before_file(const struct file_set *set, struct range rows)
{
    int64_t next;
    FIND_FIRST(next, 0, set->count, set->files[at]->rows.start > rows.start);
    if ((size_t)next == set->count)
        return rows.end;
    return min64(rows.end, set->files[next]->rows.start);
}

static bool end_before_deleted(struct request *req, const struct deletions *deletions,
                               struct range *rows)
{
    for (int64_t row = rows->start + 1; deletions && row < rows->end; row++) {
        bool deleted;
        if (!deletions_contain(req, deletions, row, &deleted))
            return false;
        if (deleted)
            rows->end = row;
    }
    return true;
}

bool rows_find_span(struct request *req, const struct table_state *state, int64_t field_id,
                    struct range rows, struct row_span *out)
{
    struct range first = {rows.start, min64(rows.start, rows.end - 1) + 1};
    *out = (struct row_span){.kind = ROW_MISSING, .rows = first};
    const struct table_file *normal = file_set_first_with(&state->normal, rows.start);
    if (!normal)
        return true;
    bool deleted;
    if (!deletions_contain(req, state->deletions, rows.start, &deleted))
        return false;
    if (deleted) {
        out->kind = ROW_DELETED;
        return true;
    }
    const struct file_set *files = state_files(state, field_id);
    rows.end = min64(end_before_file(files, rows), normal->rows.end);
    if (!resolve(req, state->table, files, rows, out))
        return false;
    if (!end_before_deleted(req, state->deletions, &out->rows))
        return false;
    if (!out->file) {
        out->kind = ROW_NULL;
        return true;
    }
    return check_kind(state, field_id, out->file, &req->error);
}

bool rows_find_live(struct request *req, const struct table_state *state, struct range rows,
                    struct row_span *out)
{
    enum { NO_FIELD = -1 };
    rows.end = min64(end_before_file(&state->normal, rows), end_before_file(&state->vectors, rows));
    return rows_find_span(req, state, NO_FIELD, rows, out);
}

bool rows_find(struct request *req, const struct table_state *state, int64_t field_id, int64_t row,
               struct row_span *out)
{
    struct range rows = {row, row < INT64_MAX ? row + 1 : row};
    return rows_find_span(req, state, field_id, rows, out);
}

static bool next_span(struct request *req, struct table *table, const struct file_set *set,
                      struct range rows, struct row_span *span)
{
    rows.end = end_before_file(set, rows);
    if (!resolve(req, table, set, rows, span))
        return false;
    if (span->kind == ROW_MISSING)
        return error_set(&req->error, EDAMAGED, "%s: no file holds row %lld", table->root,
                         (long long)rows.start);
    assert(span->rows.end > rows.start && span->rows.end <= rows.end);
    return true;
}

static bool make_set(const struct table_file *const *files, size_t count, struct arena *arena,
                     struct file_set *set, struct error *err)
{
    set->files = arena_allocate(arena, count, sizeof(struct table_file *), err);
    if (!set->files)
        return false;
    set->count = count;
    for (size_t i = 0; i < count; i++)
        set->files[i] = files[i];
    return file_set_prepare(set, arena, err);
}

static bool
visit_spans(struct request *req, struct table *table, const struct file_set *set, struct range rows,
            bool (*visit)(struct request *req, void *context, const struct row_span *span),
            void *context)
{
    while (rows.start < rows.end) {
        struct row_span span;
        if (!next_span(req, table, set, rows, &span))
            return false;
        if (!visit(req, context, &span))
            return false;
        rows.start = span.rows.end;
    }
    return true;
}

bool rows_walk(struct request *req, struct table *table, const struct table_file *const *files,
               size_t count, struct range rows,
               bool (*visit)(struct request *req, void *context, const struct row_span *span),
               void *context)
{
    struct arena arena = {0};
    struct file_set set;
    bool ok = make_set(files, count, &arena, &set, &req->error);
    if (ok)
        ok = visit_spans(req, table, &set, rows, visit, context);
    arena_free(&arena);
    return ok;
}
