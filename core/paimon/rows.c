#include "core/paimon/rows.h"

#include "core/pack/blob.h"
#include "core/pack/pack.h"
#include "core/paimon/deletions.h"
#include "core/paimon/table_files.h"

#include <stdlib.h>

/* A dedicated file's footer. One of the two is set. */
struct opened {
    struct cached cached;
    struct source *source;
    struct pack *pack;
    struct blob *blob;
};

struct wanted {
    struct table *table;
    const struct table_file *file;
};

static void destroy_opened(void *value)
{
    struct opened *opened = value;
    cache_release(opened->pack);
    cache_release(opened->blob);
    source_release(opened->source);
    free(opened);
}

static bool agrees(int64_t found, int64_t expected, const char *unit, struct error *err)
{
    return found == expected ||
           error_set(err, EDAMAGED, "it has %lld %s, but its manifest says %lld", (long long)found,
                     unit, (long long)expected);
}

static bool read_footer(struct request *req, struct opened *opened, const struct table_file *file)
{
    if (!agrees(opened->source->version.size, file->size, "bytes", &req->error))
        return false;
    int64_t rows = range_length(file->rows);
    if (file->kind == FILE_VIDEO) {
        opened->pack = pack_open(req, opened->source);
        return opened->pack && agrees(opened->pack->row_count, rows, "rows", &req->error);
    }
    opened->blob = blob_open(req, opened->source);
    return opened->blob && agrees(opened->blob->row_count, rows, "rows", &req->error);
}

static void *load_opened(struct request *req, void *context)
{
    const struct wanted *wanted = context;
    const struct table_file *file = wanted->file;
    struct opened *opened = allocate(1, sizeof *opened, &req->error);
    if (!opened)
        return NULL;
    opened->cached.cost = sizeof *opened;
    opened->source = table_locate(req, wanted->table, file->directory, file->name,
                                  file->external_path, SOURCE_TAIL);
    if (opened->source &&
        (read_footer(req, opened, file) || error_wrap(&req->error, "%s", opened->source->name)))
        return opened;
    table_missing_is_damage(&req->error);
    destroy_opened(opened);
    return NULL;
}

static struct opened *open_file(struct request *req, struct table *table,
                                const struct table_file *file)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_opened, destroy_opened};
    const char *place = file->external_path ? file->external_path : file->directory;
    struct cache_key key;
    if (!table_key(table, &kind, place, file->name, &key, &req->error))
        return NULL;
    key.numbers[0] = file->size;
    key.numbers[1] = range_length(file->rows);
    return cache_get(req, table->io->cache, &key, &(struct wanted){table, file});
}

struct source *table_file_open(struct request *req, struct table *table,
                               const struct table_file *file)
{
    struct opened *opened = open_file(req, table, file);
    struct source *source = opened ? source_retain(opened->source) : NULL;
    cache_release(opened);
    return source;
}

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
    int64_t next = row + 1, limit = min64(min64(*end, blob->row_count), row + LONGEST_SPAN);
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
    struct opened *opened = open_file(req, table, file);
    if (!opened)
        return false;
    int64_t row = span->rows.start - file->rows.start, end = span->rows.end - file->rows.start;
    span->kind = opened->pack ? kind_in_pack(opened->pack, row, &end)
                              : kind_in_blob(opened->blob, row, &end);
    span->rows.end = file->rows.start + end;
    if (span->kind != ROW_PLACEHOLDER) {
        span->file = file;
        span->file_row = row;
    }
    cache_release(opened);
    return true;
}

struct versions {
    const struct table_file **files;
    size_t count, capacity;
    struct error *err;
};

static bool add_version(void *context, const struct table_file *file)
{
    struct versions *versions = context;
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

static bool order_versions(const struct table *table, struct versions *versions, int64_t row)
{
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

/* The span that starts `rows`, inside which no file may start. ROW_MISSING if none covers it. */
static bool resolve(struct request *req, struct table *table, const struct file_set *set,
                    struct range rows, struct row_span *span)
{
    struct versions versions = {.err = &req->error};
    bool ok =
        file_set_visit(set, (struct range){rows.start, rows.start + 1}, add_version, &versions) &&
        order_versions(table, &versions, rows.start);
    *span = (struct row_span){versions.count ? ROW_PLACEHOLDER : ROW_MISSING, rows};
    for (size_t i = 0; ok && i < versions.count && !span->file; i++)
        ok = request_check(req) && consult(req, table, versions.files[i], span);
    free(versions.files);
    return ok;
}

static bool stop(void *context, const struct table_file *file)
{
    (void)context;
    (void)file;
    return false;
}

static bool check_kind(const struct table_state *state, int64_t field_id,
                       const struct table_file *file, struct error *err)
{
    const struct column *column = schema_column(state->schema, field_id);
    return (column->kind == COLUMN_VIDEO) == (file->kind == FILE_VIDEO) ||
           error_set(err, EREFUSED, "%s: %s is not the kind of file that column '%s' has",
                     state->table->root, file->name, column->name);
}

bool rows_find(struct request *req, const struct table_state *state, int64_t field_id, int64_t row,
               struct row_span *out)
{
    struct range rows = {row, row < INT64_MAX ? row + 1 : row};
    *out = (struct row_span){ROW_MISSING, rows};
    if (file_set_visit(&state->normal, rows, stop, NULL))
        return true;
    bool deleted;
    if (!deletions_contain(req, state, row, &deleted))
        return false;
    out->kind = ROW_DELETED;
    if (deleted)
        return true;
    if (!resolve(req, state->table, state_files(state, field_id), rows, out))
        return false;
    if (!out->file)
        out->kind = ROW_NULL;
    return !out->file || check_kind(state, field_id, out->file, &req->error);
}

static bool next_span(struct request *req, struct table *table, const struct file_set *set,
                      struct range rows, struct row_span *span)
{
    int64_t next;
    FIND_FIRST(next, 0, set->count, set->files[at]->rows.start > rows.start);
    if ((size_t)next < set->count)
        rows.end = min64(rows.end, set->files[next]->rows.start);
    return resolve(req, table, set, rows, span) &&
           (span->kind != ROW_MISSING ||
            error_set(&req->error, EDAMAGED, "%s: no file holds row %lld", table->root,
                      (long long)rows.start));
}

bool rows_walk(struct request *req, struct table *table, const struct table_file *const *files,
               size_t count, struct range rows,
               bool (*visit)(struct request *req, void *context, const struct row_span *span),
               void *context)
{
    struct arena arena = {0};
    struct file_set set = {count,
                           arena_allocate(&arena, count, sizeof(struct table_file *), &req->error)};
    for (size_t i = 0; set.files && i < count; i++)
        set.files[i] = files[i];
    bool ok = set.files && file_set_prepare(&set, &arena, &req->error);
    for (struct row_span span = {0}; ok && rows.start < rows.end; rows.start = span.rows.end)
        ok = next_span(req, table, &set, rows, &span) && visit(req, context, &span);
    arena_free(&arena);
    return ok;
}
