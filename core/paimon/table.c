#include "core/paimon/table_files.h"

#include "core/base/text.h"
#include "core/net/s3.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A table's files are found by their paths, which the folder of a list doesn't have. */
static bool has_paths(const struct folder *folder)
{
    const char *name = folder_name(folder);
    struct stat status;
    return uri_is_s3(name) || (stat(name, &status) == 0 && S_ISDIR(status.st_mode));
}

bool table_detect(struct request *req, struct folder *folder, bool *is_table)
{
    static const char *const needed[] = {"snapshot", "schema"};
    *is_table = has_paths(folder);
    for (size_t i = 0; i < COUNT_OF(needed) && *is_table; i++) {
        struct place place;
        bool ok = folder_find(req, folder, needed[i], NULL, &place) || req->error.code == ENOENT;
        *is_table = place.folder != NULL;
        place_release(&place);
        if (!ok)
            return error_wrap(&req->error, "%s", folder_name(folder));
    }
    return true;
}

/* A table that is dropped and made again uses the same names for other schemas. */
static bool identify(struct request *req, struct table *table, int64_t schema_id)
{
    struct source *source = table_numbered(req, table, "schema", schema_id);
    if (source)
        table->id = source->id;
    source_release(source);
    return source != NULL;
}

static bool newest_schema_id(struct request *req, struct table *table, int64_t *id)
{
    struct range ids;
    if (!table_numbers(req, table, "schema", 0, &ids))
        return false;
    *id = ids.end - 1;
    return *id >= 0 || error_set(&req->error, EREFUSED, "%s: the table has no schema", table->root);
}

struct schema *schema_latest(struct request *req, struct table *table)
{
    int64_t id;
    return newest_schema_id(req, table, &id) ? schema_open(req, table, id) : NULL;
}

static bool start(struct request *req, struct table *table)
{
    table->root = text_copy(folder_name(table->folder), &req->error);
    if (!table->root)
        return false;
    if (text_ends_with_nocase(table->root, "/"))
        table->root[strlen(table->root) - 1] = '\0';
    int64_t id;
    if (!newest_schema_id(req, table, &id) || !identify(req, table, id))
        return false;
    struct schema *schema = schema_open(req, table, id);
    cache_release(schema);
    return schema != NULL;
}

struct table *table_open(struct request *req, struct io *io, struct folder *folder)
{
    struct table *table = allocate(1, sizeof *table, &req->error);
    if (!table)
        return NULL;
    table->io = io;
    table->folder = folder_retain(folder);
    atomic_init(&table->references, 1);
    if (start(req, table))
        return table;
    table_release(table);
    return NULL;
}

struct table *table_retain(struct table *table)
{
    atomic_fetch_add(&table->references, 1);
    return table;
}

void table_release(struct table *table)
{
    if (!table || atomic_fetch_sub(&table->references, 1) > 1)
        return;
    folder_release(table->folder);
    free(table->root);
    free(table);
}
