#include "core/paimon/table_files.h"

#include "core/base/text.h"
#include "core/io/read.h"
#include "core/net/s3.h"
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

/* Takes over `uri`, which is NULL after a failure. */
static struct source *open_uri(struct request *req, struct table *table, char *uri,
                               enum source_edge edge)
{
    if (!uri)
        return NULL;
    struct source *source = source_new(table->io, uri, NULL, &req->error);
    free(uri);
    if (!source)
        return NULL;
    if (!source_open(req, source, edge)) {
        error_prefix(&req->error, "%s", source->name);
        source_release(source);
        return NULL;
    }
    return source;
}

struct source *table_source(struct request *req, struct table *table, const char *directory,
                            const char *name, enum source_edge edge)
{
    if (!text_is_file_name(name)) {
        error_format(&req->error, EDAMAGED, "%s/%s: '%s' is no file name", table->root, directory,
                     name);
        return NULL;
    }
    char *uri = text_format(&req->error, "%s/%s/%s", table->root, directory, name);
    return open_uri(req, table, uri, edge);
}

/* Hadoop's spellings of a path or an object, in ours. */
static char *external_uri(const char *path, const char *name, struct error *err)
{
    if (uri_is_s3(path))
        return text_copy(path, err);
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
    if (!table->io->options.external_paths) {
        error_format(&req->error, EACCES,
                     "%s: %s lies outside the table; the option external_paths follows it",
                     table->root, name);
        return NULL;
    }
    char *uri = external_uri(external_path, name, &req->error);
    return open_uri(req, table, uri, edge);
}

bool table_read_source(struct request *req, struct source *source, struct buffer *out)
{
    int64_t size = source->version.size;
    if (size > LARGEST_FILE)
        return error_set(&req->error, EREFUSED, "it is larger than %d MiB",
                         (int)(LARGEST_FILE >> 20));
    uint8_t *bytes = buffer_extend(out, (size_t)size);
    if (!buffer_check(out, &req->error))
        return false;
    return region_read_range(req, region_of(source), &hint_metadata, (struct range){0, size},
                             bytes);
}

bool table_read(struct request *req, struct table *table, const char *directory, const char *name,
                struct buffer *out)
{
    struct source *source = table_source(req, table, directory, name, SOURCE_HEAD);
    if (!source)
        return false;
    bool ok = table_read_source(req, source, out);
    if (!ok)
        error_prefix(&req->error, "%s", source->name);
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

bool table_find_entry(struct request *req, struct folder *folder, const char *name,
                      struct place *out)
{
    if (folder_find(req, folder, name, NULL, out))
        return true;
    *out = (struct place){0};
    return req->error.code == ENOENT;
}

/* A directory that is not there is empty. */
static bool list_directory(struct request *req, struct table *table, const char *directory,
                           int64_t position,
                           bool (*visit)(void *context, const struct folder_entry *entry),
                           void *context)
{
    struct place place;
    bool ok = table_find_entry(req, table->folder, directory, &place);
    if (place.folder)
        ok = folder_list(req, place.folder, position, visit, context);
    place_release(&place);
    if (!ok)
        return error_wrap(&req->error, "%s/%s", table->root, directory);
    return true;
}

struct table_numbering {
    const char *prefix;
    struct range found;
};

/* The N of PREFIX-N, without leading zeros; else -1. */
static int64_t number_in(const char *name, const char *prefix)
{
    if (!text_take(&name, prefix))
        return -1;
    if (!text_take(&name, "-"))
        return -1;
    int64_t number;
    if (!text_to_number(name, &number))
        return -1;
    return number < INT64_MAX / 2 && strlen(name) == (size_t)decimal_width(number) ? number : -1;
}

static bool note_number(void *context, const struct folder_entry *entry)
{
    struct table_numbering *numbering = context;
    int64_t number = number_in(entry->name, numbering->prefix);
    if (!entry->is_folder && number >= 0)
        numbering->found = range_cover(numbering->found, (struct range){number, number + 1});
    return true;
}

/* The numbers of the files DIRECTORY/DIRECTORY-N, as they are now. With none, it is empty at
 * `first`. */
static bool find_numbers(struct request *req, struct table *table, const char *directory,
                         int64_t first, struct range *out)
{
    struct table_numbering numbering = {directory, {INT64_MAX, 0}};
    if (!list_directory(req, table, directory, 0, note_number, &numbering))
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
    return find_numbers(req, table, "snapshot", 1, ids);
}

bool table_newest_schema_id(struct request *req, struct table *table, int64_t *id)
{
    struct range ids;
    if (!find_numbers(req, table, "schema", 0, &ids))
        return false;
    if (ids.end == 0)
        return error_set(&req->error, EREFUSED, "%s: the table has no schema", table->root);
    *id = ids.end - 1;
    return true;
}

struct table_tag_visitor {
    bool (*visit)(void *context, const char *name, int64_t next);
    void *context;
};

static bool visit_tag(void *context, const struct folder_entry *entry)
{
    const struct table_tag_visitor *visitor = context;
    const char *name = entry->name;
    bool is_tag = text_take(&name, "tag-");
    if (entry->is_folder || !is_tag || !text_is_file_name(name))
        return true;
    return visitor->visit(visitor->context, name, entry->next);
}

bool table_list_tags(struct request *req, struct table *table, int64_t position,
                     bool (*visit)(void *context, const char *name, int64_t next), void *context)
{
    struct table_tag_visitor visitor = {visit, context};
    return list_directory(req, table, "tag", position, visit_tag, &visitor);
}

bool table_check_version(const json_t *json, struct error *err)
{
    int64_t version = json_get_number(json, "version", 1);
    if (version > NEWEST_VERSION)
        return error_set(err, EREFUSED, "version %lld of the format is not supported",
                         (long long)version);
    return true;
}
