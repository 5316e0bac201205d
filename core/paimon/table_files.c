/* Finding and reading a table's files. */
#include "core/paimon/table_files.h"

#include "core/base/text.h"
#include "core/storage/storage.h"

#include <stdio.h>
#include <stdlib.h>

#define LARGEST_FILE MIB(256)
enum { NEWEST_VERSION = 3 };

bool table_key(const struct table *table, const struct cache_kind *kind, const char *directory,
               const char *name, struct cache_key *key, struct error *err)
{
    struct buffer content = {0};
    buffer_put(&content, &table->id, sizeof table->id);
    buffer_printf(&content, "%s%c%s", directory, 0, name);
    *key = (struct cache_key){.kind = kind};
    bool ok = digest_of(&content, &key->id, err);
    buffer_free(&content);
    return ok;
}

/* Takes over `uri`, which may be NULL after a failure. */
static struct source *open_uri(struct request *req, struct table *table, char *uri,
                               enum source_edge edge)
{
    struct source *source = uri ? source_new(table->io, uri, NULL, &req->error) : NULL;
    free(uri);
    if (!source || source_open(req, source, edge))
        return source;
    error_prefix(&req->error, "%s", source->name);
    source_release(source);
    return NULL;
}

struct source *table_source(struct request *req, struct table *table, const char *directory,
                            const char *name, enum source_edge edge)
{
    if (text_is_file_name(name))
        return open_uri(req, table,
                        text_format(&req->error, "%s/%s/%s", table->root, directory, name), edge);
    error_format(&req->error, EDAMAGED, "%s/%s: '%s' is no file name", table->root, directory,
                 name);
    return NULL;
}

/* Hadoop's spellings of a path or an object, in ours. */
static char *external_uri(const char *path, const char *name, struct error *err)
{
    if (text_take(&path, "s3://") || text_take(&path, "s3a://") || text_take(&path, "s3n://"))
        return text_format(err, "s3://%s", path);
    if (!text_take(&path, "file://"))
        text_take(&path, "file:");
    if (*path == '/')
        return text_copy(path, err);
    error_format(err, EREFUSED, "%s has an external path that is neither on disk nor on S3", name);
    return NULL;
}

struct source *table_locate(struct request *req, struct table *table, const char *directory,
                            const char *name, const char *external_path, enum source_edge edge)
{
    if (!external_path)
        return table_source(req, table, directory, name, edge);
    if (table->io->options.external_paths)
        return open_uri(req, table, external_uri(external_path, name, &req->error), edge);
    error_format(&req->error, EACCES,
                 "%s: %s lies outside the table; the option external_paths follows it", table->root,
                 name);
    return NULL;
}

bool table_slurp(struct request *req, struct source *source, struct buffer *out)
{
    int64_t size = source->version.size;
    if (size > LARGEST_FILE)
        return error_set(&req->error, EREFUSED, "it is larger than %d MiB",
                         (int)(LARGEST_FILE >> 20));
    uint8_t *bytes = buffer_extend(out, (size_t)size);
    return buffer_check(out, &req->error) &&
           source_read_metadata(req, source, (struct range){0, size}, bytes);
}

bool table_read(struct request *req, struct table *table, const char *directory, const char *name,
                struct buffer *out)
{
    struct source *source = table_source(req, table, directory, name, SOURCE_HEAD);
    bool ok =
        source && (table_slurp(req, source, out) || error_wrap(&req->error, "%s", source->name));
    source_release(source);
    return ok;
}

struct source *table_numbered(struct request *req, struct table *table, const char *directory,
                              int64_t number)
{
    char name[64];
    snprintf(name, sizeof name, "%s-%lld", directory, (long long)number);
    return table_source(req, table, directory, name, SOURCE_HEAD);
}

/* A directory that is not there is empty. */
static bool list(struct request *req, struct table *table, const char *directory, int64_t position,
                 bool (*visit)(void *context, const struct folder_entry *entry), void *context)
{
    struct place place;
    bool ok = folder_find(req, table->folder, directory, NULL, &place)
                  ? !place.folder || folder_list(req, place.folder, position, visit, context)
                  : req->error.code == ENOENT;
    place_release(&place);
    return ok || error_wrap(&req->error, "%s/%s", table->root, directory);
}

struct numbering {
    const char *prefix;
    struct range found;
};

static bool note_number(void *context, const struct folder_entry *entry)
{
    struct numbering *numbering = context;
    const char *rest = entry->name;
    int64_t number;
    if (!entry->is_folder && text_take(&rest, numbering->prefix) && text_take(&rest, "-") &&
        text_to_number(rest, &number) && number < INT64_MAX / 2 &&
        strlen(rest) == (size_t)decimal_width(number))
        numbering->found = range_cover(numbering->found, (struct range){number, number + 1});
    return true;
}

bool table_numbers(struct request *req, struct table *table, const char *directory, int64_t first,
                   struct range *out)
{
    struct numbering numbering = {directory, {INT64_MAX, 0}};
    if (!list(req, table, directory, 0, note_number, &numbering))
        return false;
    *out = numbering.found.end ? numbering.found : (struct range){first, first};
    /* The listing may have come from the cache. */
    for (; request_check(req); out->end++) {
        struct source *source = table_numbered(req, table, directory, out->end);
        if (!source)
            return req->error.code == ENOENT;
        source_release(source);
    }
    return false;
}

bool table_snapshot_ids(struct request *req, struct table *table, struct range *ids)
{
    return table_numbers(req, table, "snapshot", 1, ids);
}

struct tag_visitor {
    bool (*visit)(void *context, const char *name, int64_t next);
    void *context;
};

static bool visit_tag(void *context, const struct folder_entry *entry)
{
    const struct tag_visitor *visitor = context;
    const char *name = entry->name;
    return entry->is_folder || !text_take(&name, "tag-") || !text_is_file_name(name) ||
           visitor->visit(visitor->context, name, entry->next);
}

bool table_list_tags(struct request *req, struct table *table, int64_t position,
                     bool (*visit)(void *context, const char *name, int64_t next), void *context)
{
    return list(req, table, "tag", position, visit_tag, &(struct tag_visitor){visit, context});
}

bool table_check_version(const json_t *json, struct error *err)
{
    int64_t version = json_get_number(json, "version", 1);
    return version <= NEWEST_VERSION ||
           error_set(err, EREFUSED, "version %lld of the format is not supported",
                     (long long)version);
}
