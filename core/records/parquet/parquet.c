#include "core/records/parquet/parquet.h"

#include "core/records/json_text.h"
#include "core/records/parquet/assemble.h"
#include "core/records/parquet/value.h"

#include <assert.h>
#include <stdlib.h>

struct parquet {
    struct parquet_footer *footer;
    struct chunk_fetcher fetcher;
    struct leaf_reader leaves[];
};

static struct parquet *reader_of(struct source *source, struct parquet_footer *footer,
                                 struct error *err)
{
    size_t count = footer->schema.root.leaf_count;
    size_t size = sizeof(struct parquet) + count * (sizeof(struct leaf_reader) + sizeof(bool));
    struct parquet *reader = allocate(1, size, err);
    if (!reader) {
        cache_release(footer);
        return NULL;
    }
    reader->footer = footer;
    reader->fetcher =
        (struct chunk_fetcher){source_retain(source), footer, (bool *)&reader->leaves[count]};
    for (size_t i = 0; i < count; i++)
        reader->leaves[i] = (struct leaf_reader){&reader->fetcher, footer->schema.leaves[i]};
    return reader;
}

struct parquet *parquet_open(struct request *req, struct source *source)
{
    struct parquet_footer *footer = NULL;
    if (source_open(req, source, SOURCE_TAIL))
        footer = parquet_footer_open(req, source);
    struct parquet *reader = footer ? reader_of(source, footer, &req->error) : NULL;
    if (!reader)
        error_prefix(&req->error, "%s", source->name);
    return reader;
}

void parquet_close(struct parquet *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < parquet_root(reader)->leaf_count; i++)
        leaf_release(&reader->leaves[i]);
    chunk_fetcher_free(&reader->fetcher);
    source_release(reader->fetcher.source);
    cache_release(reader->footer);
    free(reader);
}

int64_t parquet_row_count(const struct parquet *reader)
{
    return reader->footer->rows;
}

const struct parquet_field *parquet_root(const struct parquet *reader)
{
    return &reader->footer->schema.root;
}

const struct parquet_field *parquet_column(const struct parquet *reader, const char *name)
{
    return parquet_member(parquet_root(reader), name);
}

void parquet_choose(struct parquet *reader, const struct parquet_field *field)
{
    for (size_t i = 0; i < field->leaf_count; i++)
        reader->fetcher.chosen[field->first_leaf + i] = true;
}

void parquet_expect(struct parquet *reader, struct range rows)
{
    reader->fetcher.expected = rows;
}

static bool name_column(const struct parquet *reader, const struct parquet_field *field,
                        struct error *err)
{
    return error_wrap(err, "%s: column '%s'", reader->fetcher.source->name, field->column);
}

static bool check_cell(const struct parquet *reader, const struct parquet_field *field, int64_t row,
                       struct error *err)
{
    assert(field->column && field->repetition == 0);
    if (field->refused)
        return error_set(err, EREFUSED, "its type, %s, is not supported", field->refused);
    if (row < 0 || row >= reader->footer->rows)
        return error_set(err, EDAMAGED, "there is no row %lld: the file has %lld", (long long)row,
                         (long long)reader->footer->rows);
    return true;
}

struct parquet_number {
    bool is_integer;
    int64_t integer;
    double real;
};

static bool read_number(struct request *req, struct parquet *reader,
                        const struct parquet_field *field, int64_t row, struct parquet_number *out)
{
    if (!check_cell(reader, field, row, &req->error))
        return false;
    const struct parquet_field *item = field->kind == PARQUET_LIST ? field->members : field;
    out->is_integer = item->kind == PARQUET_SIGNED || item->kind == PARQUET_UNSIGNED;
    if (!out->is_integer && item->kind != PARQUET_REAL)
        return error_set(&req->error, EDAMAGED, "it holds no numbers");
    struct leaf_reader *leaf = &reader->leaves[item->first_leaf];
    struct cursor bytes;
    if (!assemble_first(req, leaf, row, &bytes))
        return false;
    if (bytes.failed)
        return error_set(&req->error, EDAMAGED, "row %lld has no value", (long long)row);
    out->integer = out->is_integer ? parquet_value_integer(item, bytes) : 0;
    out->real = out->is_integer ? (double)out->integer : parquet_value_real(item, bytes);
    if (item->kind == PARQUET_UNSIGNED && out->integer < 0)
        return error_set(&req->error, EDAMAGED, "the value of row %lld is too large",
                         (long long)row);
    struct leaf_levels next = {0};
    if (item != field) {
        if (!leaf_peek(req, leaf, &next))
            return false;
    }
    if (next.repetition > 0)
        return error_set(&req->error, EDAMAGED, "row %lld has several values", (long long)row);
    return true;
}

bool parquet_integer(struct request *req, struct parquet *reader, const struct parquet_field *field,
                     int64_t row, int64_t *out)
{
    struct parquet_number number;
    if (!read_number(req, reader, field, row, &number))
        return name_column(reader, field, &req->error);
    if (!number.is_integer) {
        error_format(&req->error, EDAMAGED, "it holds no integers");
        return name_column(reader, field, &req->error);
    }
    *out = number.integer;
    return true;
}

bool parquet_real(struct request *req, struct parquet *reader, const struct parquet_field *field,
                  int64_t row, double *out)
{
    struct parquet_number number;
    if (!read_number(req, reader, field, row, &number))
        return name_column(reader, field, &req->error);
    *out = number.real;
    return true;
}

static bool read_bytes(struct request *req, struct parquet *reader,
                       const struct parquet_field *field, int64_t row, struct cursor *out)
{
    if (!check_cell(reader, field, row, &req->error))
        return false;
    if (field->kind != PARQUET_STRING && field->kind != PARQUET_BYTES)
        return error_set(&req->error, EDAMAGED, "it holds neither text nor bytes");
    return assemble_first(req, &reader->leaves[field->first_leaf], row, out);
}

bool parquet_bytes(struct request *req, struct parquet *reader, const struct parquet_field *field,
                   int64_t row, struct cursor *out)
{
    if (!read_bytes(req, reader, field, row, out))
        return name_column(reader, field, &req->error);
    return true;
}

bool parquet_put_value(struct request *req, struct parquet *reader,
                       const struct parquet_field *field, int64_t row, struct buffer *out)
{
    if (!check_cell(reader, field, row, &req->error))
        return name_column(reader, field, &req->error);
    if (!assemble_json(req, reader->leaves, field, row, out))
        return name_column(reader, field, &req->error);
    return true;
}

bool parquet_put_members(struct request *req, struct parquet *reader, int64_t row,
                         struct buffer *out)
{
    const struct parquet_field *root = parquet_root(reader);
    const char *separator = "";
    for (size_t i = 0; i < root->member_count; i++) {
        const struct parquet_field *column = &root->members[i];
        if (column->leaf_count == 0 || !reader->fetcher.chosen[column->first_leaf])
            continue;
        buffer_put_text(out, separator);
        separator = ",";
        json_text_key(out, column->name);
        if (!parquet_put_value(req, reader, column, row, out))
            return false;
    }
    return true;
}
