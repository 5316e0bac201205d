#include "core/paimon/row_values.h"

#include "core/base/text.h"
#include "core/paimon/evolution.h"
#include "core/paimon/partition.h"
#include "core/paimon/rows.h"
#include "core/records/json_text.h"
#include "core/records/parquet/parquet.h"

#include <stdlib.h>

enum { FILES_AT_ONCE = 32 };

/* A file that covers the stretch. It is opened only if it has a value to give. */
struct value_file {
    const struct table_file *file;
    struct schema *schema; /* that it was written with */
    struct parquet *reader;
};

struct value_column {
    size_t text_end;         /* what comes before its stored value ends here, in the `text` */
    struct value_file *from; /* NULL if the text is all */
    struct parquet_field field;
};

/* Consecutive rows whose values come from the same files. */
struct value_stretch {
    const struct table_state *state;
    struct pins *pins;
    struct range rows;
    struct value_file *files; /* the newest first */
    size_t file_count, capacity;
    struct value_column *columns; /* as in the schema */
    struct buffer text;           /* the keys, and the values that all rows share */
    struct arena arena;
    struct error *err;
};

static bool add_file(void *context, const struct table_file *file)
{
    struct value_stretch *stretch = context;
    if (!array_reserve(&stretch->files, &stretch->capacity, stretch->file_count,
                       sizeof *stretch->files, stretch->err))
        return false;
    stretch->files[stretch->file_count++] = (struct value_file){file};
    stretch->rows.end = min64(stretch->rows.end, file->rows.end);
    return true;
}

static int newest_first(const void *a, const void *b)
{
    return compare64(((const struct value_file *)b)->file->max_sequence,
                     ((const struct value_file *)a)->file->max_sequence);
}

static bool find_files(struct request *req, struct value_stretch *stretch)
{
    const struct table_state *state = stretch->state;
    struct range first = {stretch->rows.start, stretch->rows.start + 1};
    if (!file_set_visit(&state->normal, first, add_file, stretch))
        return false;
    if (!file_set_visit(&state->vectors, first, add_file, stretch))
        return false;
    qsort(stretch->files, stretch->file_count, sizeof *stretch->files, newest_first);
    for (size_t i = 0; i < stretch->file_count; i++) {
        struct value_file *version = &stretch->files[i];
        version->schema = schema_open_of_file(req, state->table, version->file->schema_id);
        if (!version->schema)
            return false;
    }
    return true;
}

static bool has_column(const struct value_file *version, const struct column *column)
{
    const int64_t *id = version->file->written;
    if (!id)
        return schema_column(version->schema, column->id) != NULL;
    while (*id >= 0 && *id != column->id)
        id++;
    return *id >= 0;
}

/* Leaves `*out` NULL if no file has the column. */
static bool find_newest(const struct value_stretch *stretch, const struct column *column,
                        struct value_file **out)
{
    struct value_file *newest = NULL;
    for (size_t i = 0; i < stretch->file_count; i++) {
        struct value_file *version = &stretch->files[i];
        if (newest && version->file->max_sequence < newest->file->max_sequence)
            break;
        if (!has_column(version, column))
            continue;
        /* A normal file that names no columns still lacks those that have files of their own. */
        if (newest && version->file->kind == newest->file->kind)
            return error_set(stretch->err, EDAMAGED,
                             "%s: %s and %s both hold column '%s' with sequence number %lld",
                             stretch->state->table->root, newest->file->name, version->file->name,
                             column->name, (long long)newest->file->max_sequence);
        if (!newest || version->file->kind == FILE_VECTOR)
            newest = version;
    }
    *out = newest;
    return true;
}

static bool is_parquet(const struct table_file *file)
{
    return text_ends_with_nocase(file->name, ".parquet");
}

static bool open_file(struct request *req, const struct value_stretch *stretch,
                      struct value_file *version)
{
    const struct table_file *file = version->file;
    struct table *table = stretch->state->table;
    if (!is_parquet(file))
        return error_set(&req->error, EREFUSED, "%s: %s: only Parquet data files are supported",
                         table->root, file->name);
    struct source *source = table_file_open(req, table, file);
    if (!source)
        return false;
    if (pins_add(stretch->pins, source, &req->error))
        version->reader = parquet_open(req, source);
    else
        error_prefix(&req->error, "%s", source->name);
    source_release(source);
    if (!version->reader)
        return false;
    if (parquet_row_count(version->reader) != range_length(file->rows))
        return error_set(&req->error, EDAMAGED, "%s: %s has %lld rows, but its manifest says %lld",
                         table->root, file->name, (long long)parquet_row_count(version->reader),
                         (long long)range_length(file->rows));
    int64_t first = stretch->rows.start - file->rows.start;
    parquet_expect(version->reader, (struct range){first, first + range_length(stretch->rows)});
    return true;
}

static bool find_field(struct request *req, struct value_stretch *stretch,
                       const struct column *column, struct value_column *out)
{
    struct value_file *version = out->from;
    if (!version->reader) {
        if (!open_file(req, stretch, version))
            return false;
    }
    const struct column *then = schema_column(version->schema, column->id);
    const struct parquet_field *stored = then ? parquet_column(version->reader, then->name) : NULL;
    if (stored) {
        out->field = *stored;
        parquet_choose(version->reader, stored);
        if (evolve_column(&out->field, then, column, &stretch->arena, &req->error))
            return true;
    } else {
        error_format(&req->error, EDAMAGED, "the file lacks it");
    }
    return error_wrap(&req->error, "%s: %s: column '%s'", stretch->state->table->root,
                      version->file->name, column->name);
}

static bool put_partition_key(struct value_stretch *stretch, size_t key)
{
    const struct schema *schema = stretch->state->schema;
    const struct value_file *version = stretch->files;
    struct binary_row row;
    bool ok =
        binary_row_open(version->file->partition, schema->partition_key_count, &row, stretch->err);
    if (ok)
        ok = partition_put_json(&row, key, schema->partition_keys[key]->type, &stretch->text,
                                stretch->err);
    if (!ok)
        return error_wrap(stretch->err, "%s: %s: partition", stretch->state->table->root,
                          version->file->name);
    return true;
}

static bool plan_column(struct request *req, struct value_stretch *stretch,
                        const struct column *column, struct value_column *out)
{
    const struct schema *schema = stretch->state->schema;
    size_t key = 0;
    while (key < schema->partition_key_count && schema->partition_keys[key] != column)
        key++;
    struct value_file *version = NULL;
    if (key == schema->partition_key_count) {
        if (!find_newest(stretch, column, &version))
            return false;
    }
    if (version && version->file->kind == FILE_VECTOR && !is_parquet(version->file))
        return true;
    buffer_put_text(&stretch->text, stretch->text.size ? "," : "");
    json_text_key(&stretch->text, column->name);
    if (key < schema->partition_key_count)
        return put_partition_key(stretch, key);
    out->from = version;
    if (version)
        return find_field(req, stretch, column, out);
    buffer_put_text(&stretch->text, "null");
    return true;
}

static bool plan_stretch(struct request *req, struct value_stretch *stretch)
{
    const struct schema *schema = stretch->state->schema;
    stretch->columns = arena_allocate(&stretch->arena, schema->column_count,
                                      sizeof *stretch->columns, &req->error);
    if (!stretch->columns)
        return false;
    if (!find_files(req, stretch))
        return false;
    for (size_t i = 0; i < schema->column_count; i++) {
        if (schema->columns[i].kind == COLUMN_NORMAL) {
            if (!plan_column(req, stretch, &schema->columns[i], &stretch->columns[i]))
                return false;
        }
        stretch->columns[i].text_end = stretch->text.size;
    }
    return buffer_check(&stretch->text, &req->error);
}

static bool write_row(struct request *req, const struct value_stretch *stretch, int64_t row,
                      struct buffer *out)
{
    buffer_put_text(out, "{");
    size_t done = 0;
    for (size_t i = 0; i < stretch->state->schema->column_count; i++) {
        const struct value_column *column = &stretch->columns[i];
        buffer_put(out, buffer_text(&stretch->text) + done, column->text_end - done);
        done = column->text_end;
        if (!column->from)
            continue;
        int64_t file_row = row - column->from->file->rows.start;
        if (!parquet_put_value(req, column->from->reader, &column->field, file_row, out))
            return false;
    }
    buffer_put_text(out, "}\n");
    return true;
}

/* Writes the first of `rows`, which all exist, and moves their start past those. */
static bool write_stretch(struct request *req, const struct table_state *state, struct pins *pins,
                          struct range *rows, struct buffer *out)
{
    struct value_stretch stretch = {
        .state = state, .pins = pins, .rows = *rows, .err = &req->error};
    bool ok = plan_stretch(req, &stretch);
    for (; ok && rows->start < stretch.rows.end; rows->start++)
        ok = write_row(req, &stretch, rows->start, out);
    for (size_t i = 0; i < stretch.file_count; i++) {
        parquet_close(stretch.files[i].reader);
        cache_release(stretch.files[i].schema);
    }
    free(stretch.files);
    buffer_free(&stretch.text);
    arena_free(&stretch.arena);
    return ok;
}

static bool write_rows(struct request *req, const struct table_state *state, struct pins *pins,
                       struct range rows, struct buffer *out)
{
    while (rows.start < rows.end) {
        struct row_span span;
        if (!rows_find_live(req, state, rows, &span))
            goto failed;
        if (span.kind == ROW_MISSING)
            return error_set(&req->error, ENOENT, "the snapshot has no row id %lld",
                             (long long)rows.start);
        if (span.kind == ROW_DELETED)
            return error_set(&req->error, ENOENT, "row %lld is deleted", (long long)rows.start);
        if (!write_stretch(req, state, pins, &span.rows, out))
            goto failed;
        rows.start = span.rows.start;
    }
    return true;
failed:
    table_missing_is_damage(&req->error);
    return false;
}

/* The first wanted row of each of some normal files. */
struct first_rows {
    const struct table_state *state;
    struct pins *pins;
    int64_t rows[FILES_AT_ONCE];
};

/* Brings the row's files into the cache. A row that doesn't exist is reported in its turn. */
static bool load_row(struct request *req, void *context, int64_t item)
{
    const struct first_rows *first = context;
    struct range row = {first->rows[item], first->rows[item] + 1};
    struct buffer text = {0};
    bool ok = write_rows(req, first->state, first->pins, row, &text);
    buffer_free(&text);
    return ok || req->error.code == ENOENT;
}

/* Loads the first files of `rows` at once, and cuts `rows` short where those end. */
static bool load_files(struct request *req, const struct table_state *state, struct pins *pins,
                       struct range *rows)
{
    struct first_rows first = {state, pins};
    struct parallel_loop loop = {.threads = FILES_AT_ONCE,
                                 .context = &first,
                                 .work = load_row,
                                 .pool = state->table->io->pool};
    int64_t row = rows->start;
    while (row < rows->end && loop.count < FILES_AT_ONCE) {
        const struct table_file *file = file_set_first_with(&state->normal, row);
        first.rows[loop.count++] = row;
        row = file ? min64(file->rows.end, rows->end) : rows->end;
    }
    rows->end = row;
    return loop.count > 1 ? parallel_run(req, &loop) : true;
}

bool row_values_write(struct request *req, const struct table_state *state, struct pins *pins,
                      struct range rows, struct buffer *out)
{
    for (struct range part = rows; part.start < rows.end;
         part = (struct range){part.end, rows.end}) {
        if (state->snapshot->source->remote) {
            if (!load_files(req, state, pins, &part))
                return false;
        }
        if (!write_rows(req, state, pins, part, out))
            return false;
    }
    return true;
}
