#include "core/records/parquet/assemble.h"

#include "core/records/json_text.h"
#include "core/records/parquet/value.h"

/* The field's first leaf decides what comes next. Each entry of the others must agree. */
struct assembly {
    struct request *req;
    struct leaf_reader *leaves;
    struct buffer *out;
};

static bool fail_levels(struct error *err)
{
    return error_set(err, EDAMAGED, "its levels contradict each other");
}

/* A null or an empty list takes one entry of each leaf. */
static bool pass_absent(const struct assembly *assembly, const struct parquet_field *field,
                        struct leaf_levels levels)
{
    for (size_t i = 0; i < field->leaf_count; i++) {
        struct leaf_reader *leaf = &assembly->leaves[field->first_leaf + i];
        struct leaf_levels own;
        if (!leaf_peek(assembly->req, leaf, &own))
            return false;
        if (own.repetition != levels.repetition || own.definition != levels.definition)
            return fail_levels(&assembly->req->error);
        leaf_pass_null(leaf);
    }
    return true;
}

static bool put_field(const struct assembly *assembly, const struct parquet_field *field,
                      struct leaf_levels least);

/* NOLINTBEGIN(misc-no-recursion): no deeper than the schema */

static bool put_struct(const struct assembly *assembly, const struct parquet_field *field,
                       int repetition)
{
    struct buffer *out = assembly->out;
    struct leaf_levels least = {repetition, field->definition};
    buffer_put(out, "{", 1);
    size_t empty = out->size;
    for (size_t i = 0; i < field->member_count; i++) {
        const struct parquet_field *member = &field->members[i];
        size_t start = out->size;
        if (start > empty)
            buffer_put(out, ",", 1);
        json_text_key(out, member->name ? member->name : "");
        if (member->leaf_count == 0)
            buffer_put_text(out, "null");
        else if (!put_field(assembly, member, least))
            return false;
        if (!member->name)
            out->size = start;
    }
    buffer_put(out, "}", 1);
    return true;
}

static bool put_item(const struct assembly *assembly, const struct parquet_field *field,
                     int repetition)
{
    struct leaf_levels least = {repetition, field->definition + 1};
    size_t start = assembly->out->size;
    if (!put_field(assembly, field->members, least))
        return false;
    if (field->kind == PARQUET_LIST)
        return true;
    json_text_quote(assembly->out, start);
    buffer_put(assembly->out, ":", 1);
    return put_field(assembly, field->members + 1, least);
}

static bool put_items(const struct assembly *assembly, const struct parquet_field *field,
                      struct leaf_levels levels)
{
    struct request *req = assembly->req;
    struct leaf_reader *first = &assembly->leaves[field->first_leaf];
    for (;;) {
        if (!put_item(assembly, field, levels.repetition))
            return false;
        if (!leaf_peek(req, first, &levels))
            return false;
        if (levels.repetition != field->repetition + 1)
            return true;
        buffer_put(assembly->out, ",", 1);
    }
}

static bool put_leaf(const struct assembly *assembly, const struct parquet_field *field)
{
    struct request *req = assembly->req;
    struct leaf_reader *leaf = &assembly->leaves[field->first_leaf];
    struct cursor bytes;
    if (!leaf_take_value(req, leaf, &bytes))
        return false;
    return parquet_value_put(field, bytes, assembly->out, &req->error);
}

/* The next entry must have that repetition, and no lower definition. */
static bool put_field(const struct assembly *assembly, const struct parquet_field *field,
                      struct leaf_levels least)
{
    struct request *req = assembly->req;
    struct buffer *out = assembly->out;
    struct leaf_reader *first = &assembly->leaves[field->first_leaf];
    /* A few stored bytes can stand for any amount. */
    if (out->size > CACHE_LARGE) {
        const struct io *io = first->fetcher->source->io;
        if (!io_check_memory(io, "the JSON", (int64_t)out->size, &req->error))
            return false;
    }
    if (out->failed)
        return error_memory(&req->error);
    struct leaf_levels levels;
    if (!leaf_peek(req, first, &levels))
        return false;
    if (levels.repetition != least.repetition || levels.definition < least.definition)
        return fail_levels(&req->error);
    if (levels.definition < field->definition) {
        buffer_put_text(out, "null");
        return pass_absent(assembly, field, levels);
    }
    if (field->kind == PARQUET_STRUCT)
        return put_struct(assembly, field, levels.repetition);
    if (field->kind != PARQUET_LIST && field->kind != PARQUET_MAP)
        return put_leaf(assembly, field);
    const char *brackets = field->kind == PARQUET_LIST ? "[]" : "{}";
    buffer_put(out, brackets, 1);
    bool is_empty = levels.definition == field->definition;
    bool ok = is_empty ? pass_absent(assembly, field, levels) : put_items(assembly, field, levels);
    buffer_put(out, brackets + 1, 1);
    return ok;
}

/* NOLINTEND(misc-no-recursion) */

static bool check_row_ends(struct request *req, struct leaf_reader *leaf)
{
    struct leaf_levels next = {0};
    if (leaf->field->repetition > 0) {
        if (!leaf_peek(req, leaf, &next))
            return false;
    }
    return next.repetition == 0 ? true : fail_levels(&req->error);
}

bool assemble_json(struct request *req, struct leaf_reader *leaves,
                   const struct parquet_field *field, int64_t row, struct buffer *out)
{
    struct leaf_reader *own = &leaves[field->first_leaf];
    for (size_t i = 0; i < field->leaf_count; i++)
        if (!leaf_seek(req, &own[i], row))
            return false;
    if (!put_field(&(struct assembly){req, leaves, out}, field, (struct leaf_levels){0}))
        return false;
    for (size_t i = 0; i < field->leaf_count; i++)
        if (!check_row_ends(req, &own[i]))
            return false;
    return buffer_check(out, &req->error);
}

bool assemble_first(struct request *req, struct leaf_reader *leaf, int64_t row, struct cursor *out)
{
    struct leaf_levels levels;
    if (!leaf_seek(req, leaf, row))
        return false;
    if (!leaf_peek(req, leaf, &levels))
        return false;
    if (levels.definition == leaf->field->definition)
        return leaf_take_value(req, leaf, out);
    *out = (struct cursor){.failed = true};
    return true;
}
