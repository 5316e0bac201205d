#include "core/records/parquet/footer.h"

#include "core/io/read.h"
#include "core/records/parquet/thrift.h"

#include <stdlib.h>

enum { MAGIC_SIZE = 4, TRAILER_SIZE = 8 };

/* Far above any file, and leaving room for sums. */
#define LARGEST_NUMBER (INT64_C(1) << 60)

struct footer_parser {
    struct cursor in;
    struct parquet_footer *footer;
    const struct io *io;
    struct error *err;
};

static bool fail_footer(struct error *err)
{
    return error_set(err, EDAMAGED, "its Parquet footer is damaged");
}

static bool fail_encrypted(struct error *err)
{
    return error_set(err, EREFUSED, "encrypted Parquet is not supported");
}

static int64_t get_bounded(const struct thrift_record *record, unsigned id)
{
    return clamp64(thrift_get_number(record, id, -1), -1, LARGEST_NUMBER);
}

static void read_chunk_details(struct cursor *in, struct parquet_chunk *chunk)
{
    struct thrift_record details;
    thrift_read(in, &details);
    int64_t data = get_bounded(&details, 9);
    int64_t dictionary = get_bounded(&details, 11);
    /* Some writers give 0 for a dictionary that isn't there. */
    int64_t start = dictionary > 0 && dictionary < data ? dictionary : data;
    *chunk = (struct parquet_chunk){
        .bytes = {start, start + get_bounded(&details, 7)},
        .entries = get_bounded(&details, 5),
        .codec = get_bounded(&details, 4),
    };
}

static bool read_chunk(struct footer_parser *parser, struct parquet_chunk *chunk)
{
    struct thrift_field field = {0};
    while (thrift_next(&parser->in, &field)) {
        if (field.id == 1 && cursor_peek_be(parser->in, 0, 1) != 0)
            return error_set(parser->err, EREFUSED, "columns in other files are not supported");
        if (field.id == 8)
            return fail_encrypted(parser->err);
        if (field.id == 3 && thrift_is_struct(&field))
            read_chunk_details(&parser->in, chunk);
        else
            thrift_skip(&parser->in, &field);
    }
    return true;
}

static void *allocate_items(struct footer_parser *parser, size_t count, size_t size)
{
    struct arena *arena = &parser->footer->arena;
    int64_t total = (int64_t)(arena->size + count * size);
    if (!io_check_memory(parser->io, "its footer", total, parser->err))
        return NULL;
    return arena_allocate(arena, count, size, parser->err);
}

static bool read_chunks(struct footer_parser *parser, size_t count, struct parquet_group *group)
{
    if (count != parser->footer->schema.root.leaf_count)
        return fail_footer(parser->err);
    group->chunks = allocate_items(parser, count, sizeof *group->chunks);
    if (!group->chunks)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!read_chunk(parser, &group->chunks[i]))
            return false;
    return true;
}

static bool read_group(struct footer_parser *parser, struct parquet_group *group)
{
    struct cursor *in = &parser->in;
    struct thrift_field field = {0};
    int64_t rows = -1;
    while (thrift_next(in, &field)) {
        if (field.id == 3)
            rows = thrift_number(in, &field);
        else if (field.id != 1)
            thrift_skip(in, &field);
        else if (!read_chunks(parser, thrift_structs(in, &field), group))
            return false;
    }
    int64_t start = parser->footer->rows;
    if (!group->chunks || rows < 0 || rows > LARGEST_NUMBER - start)
        return fail_footer(parser->err);
    group->rows = (struct range){start, start + rows};
    parser->footer->rows += rows;
    return true;
}

static bool read_groups(struct footer_parser *parser, size_t count)
{
    struct parquet_footer *footer = parser->footer;
    footer->groups = allocate_items(parser, count, sizeof *footer->groups);
    if (!footer->groups)
        return false;
    footer->group_count = (int64_t)count;
    for (size_t i = 0; i < count; i++)
        if (!read_group(parser, &footer->groups[i]))
            return false;
    return true;
}

static bool parse_footer(struct footer_parser *parser)
{
    struct parquet_footer *footer = parser->footer;
    struct cursor *in = &parser->in;
    struct thrift_field field = {0};
    int64_t rows = -1;
    bool ok = true;
    while (ok && thrift_next(in, &field)) {
        if (field.id == 2 && !footer->schema.leaves)
            ok = parquet_schema_read(in, thrift_structs(in, &field), &footer->arena,
                                     &footer->schema, parser->err);
        else if (field.id == 3)
            rows = thrift_number(in, &field);
        else if (field.id == 4 && footer->schema.leaves && !footer->groups)
            ok = read_groups(parser, thrift_structs(in, &field));
        else
            thrift_skip(in, &field);
    }
    if (ok && (in->failed || !footer->groups || rows != footer->rows))
        return fail_footer(parser->err);
    return ok;
}

static bool fail_magic(struct request *req, struct source *source)
{
    char start[32] = "";
    struct range range = {0, min64(source->version.size, sizeof start - 1)};
    if (!region_read_range(req, region_of(source), &hint_metadata, range, start))
        return false;
    struct cursor text = cursor_of(start, sizeof start);
    if (cursor_starts_with(text, "PAR1", MAGIC_SIZE))
        return error_set(&req->error, EDAMAGED,
                         "it has no Parquet footer: it is cut short, or still being written");
    if (cursor_starts_with(text, "version https://git-lfs", 23))
        return error_set(&req->error, EDAMAGED,
                         "it is a Git LFS pointer, not the Parquet file: run git lfs pull");
    return error_set(&req->error, EDAMAGED, "it is not a Parquet file");
}

static bool locate_footer(struct request *req, struct source *source, struct range *out)
{
    int64_t end = source->version.size - TRAILER_SIZE;
    if (end < MAGIC_SIZE)
        return fail_magic(req, source);
    uint8_t bytes[TRAILER_SIZE];
    struct range range = {end, source->version.size};
    if (!region_read_range(req, region_of(source), &hint_metadata, range, bytes))
        return false;
    struct cursor trailer = cursor_of(bytes, sizeof bytes);
    *out = (struct range){end - cursor_le32(&trailer), end};
    if (cursor_starts_with(trailer, "PARE", MAGIC_SIZE))
        return fail_encrypted(&req->error);
    if (!cursor_starts_with(trailer, "PAR1", MAGIC_SIZE))
        return fail_magic(req, source);
    if (out->start < MAGIC_SIZE)
        return fail_footer(&req->error);
    return io_check_memory(source->io, "its footer", range_length(*out), &req->error);
}

static bool read_footer(struct request *req, struct source *source, struct parquet_footer *footer)
{
    struct range range = {0};
    if (!locate_footer(req, source, &range))
        return false;
    size_t size = (size_t)range_length(range);
    uint8_t *bytes = allocate(size, 1, &req->error);
    if (!bytes)
        return false;
    struct footer_parser parser = {cursor_of(bytes, size), footer, source->io, &req->error};
    bool ok = region_read_range(req, region_of(source), &hint_metadata, range, bytes);
    if (ok)
        ok = parse_footer(&parser);
    free(bytes);
    return ok;
}

static void destroy_footer(void *value)
{
    struct parquet_footer *footer = value;
    arena_free(&footer->arena);
    free(footer);
}

static void *load_footer(struct request *req, void *source)
{
    struct parquet_footer *footer = allocate(1, sizeof *footer, &req->error);
    if (!footer)
        return NULL;
    if (!read_footer(req, source, footer)) {
        destroy_footer(footer);
        return NULL;
    }
    footer->cached.cost = sizeof *footer + footer->arena.size;
    return footer;
}

struct parquet_footer *parquet_footer_open(struct request *req, struct source *source)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_footer, destroy_footer};
    struct cache_key key = {.kind = &kind, .id = source->id};
    return cache_get(req, source->io->cache, &key, source);
}

int64_t parquet_group_of(const struct parquet_footer *footer, int64_t row)
{
    int64_t group;
    FIND_FIRST(group, 0, footer->group_count, footer->groups[at].rows.end > row);
    return group;
}
