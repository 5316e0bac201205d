#include "core/paimon/dedicated_file.h"

#include <assert.h>
#include <stdlib.h>

bool dedicated_footer_open(struct request *req, struct source *source, enum file_kind kind,
                           struct dedicated_footer *out)
{
    assert(kind == FILE_VIDEO || kind == FILE_BLOB);
    *out = (struct dedicated_footer){0};
    if (kind == FILE_VIDEO)
        out->pack = pack_open(req, source);
    else
        out->blob = blob_open(req, source);
    return out->pack || out->blob;
}

void dedicated_footer_close(struct dedicated_footer *footer)
{
    cache_release(footer->pack);
    cache_release(footer->blob);
    *footer = (struct dedicated_footer){0};
}

int64_t dedicated_footer_rows(const struct dedicated_footer *footer)
{
    assert(footer->pack || footer->blob);
    return footer->pack ? footer->pack->row_count : footer->blob->row_count;
}

/* A file that agrees with its entry. */
struct dedicated_file {
    struct cached cached;
    struct source *source;
    struct dedicated_footer footer;
};

struct dedicated_load {
    struct table *table;
    const struct table_file *file;
};

static void destroy_file(void *value)
{
    struct dedicated_file *opened = value;
    dedicated_footer_close(&opened->footer);
    source_release(opened->source);
    free(opened);
}

static bool check_count(int64_t found, int64_t expected, const char *unit, struct error *err)
{
    if (found != expected)
        return error_set(err, EDAMAGED, "it has %lld %s, but its manifest says %lld",
                         (long long)found, unit, (long long)expected);
    return true;
}

static bool read_footer(struct request *req, struct dedicated_file *opened,
                        const struct table_file *file)
{
    if (!check_count(opened->source->version.size, file->size, "bytes", &req->error))
        return false;
    if (file->kind != FILE_VIDEO && file->kind != FILE_BLOB)
        return true;
    if (!dedicated_footer_open(req, opened->source, file->kind, &opened->footer))
        return false;
    int64_t rows = dedicated_footer_rows(&opened->footer);
    return check_count(rows, range_length(file->rows), "rows", &req->error);
}

static bool read_file(struct request *req, const struct dedicated_load *load,
                      struct dedicated_file *opened)
{
    const struct table_file *file = load->file;
    opened->source = table_locate(req, load->table, file->directory, file->name,
                                  file->external_path, SOURCE_TAIL);
    if (!opened->source)
        return false;
    if (!read_footer(req, opened, file))
        return error_wrap(&req->error, "%s", opened->source->name);
    return true;
}

static void *load_file(struct request *req, void *context)
{
    struct dedicated_file *opened = allocate(1, sizeof *opened, &req->error);
    if (!opened)
        return NULL;
    opened->cached.cost = sizeof *opened;
    if (!read_file(req, context, opened)) {
        table_missing_is_damage(&req->error);
        destroy_file(opened);
        return NULL;
    }
    return opened;
}

static struct dedicated_file *open_file(struct request *req, struct table *table,
                                        const struct table_file *file)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_file, destroy_file};
    const char *place = file->external_path ? file->external_path : file->directory;
    struct cache_key key;
    if (!table_key(table, &kind, place, file->name, &key, &req->error))
        return NULL;
    key.numbers[0] = file->size;
    key.numbers[1] = range_length(file->rows);
    struct dedicated_load load = {table, file};
    return cache_get(req, table->io->cache, &key, &load);
}

struct source *table_file_open(struct request *req, struct table *table,
                               const struct table_file *file)
{
    struct dedicated_file *opened = open_file(req, table, file);
    if (!opened)
        return NULL;
    struct source *source = source_retain(opened->source);
    cache_release(opened);
    return source;
}

bool table_file_footer(struct request *req, struct table *table, const struct table_file *file,
                       struct dedicated_footer *out)
{
    struct dedicated_file *opened = open_file(req, table, file);
    if (!opened)
        return false;
    *out = opened->footer;
    if (out->pack)
        cache_retain(out->pack);
    else
        cache_retain(out->blob);
    cache_release(opened);
    return true;
}
