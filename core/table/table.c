#include "core/table/table_files.h"

#include "core/base/text.h"
#include "core/io/net/s3.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A table's files are found by their paths, which the folder of a list doesn't have. */
static bool has_paths(const struct folder *folder)
{
    const char *name = folder_name(folder);
    struct stat status;
    return uri_is_s3(name) || (stat(name, &status) == 0 && S_ISDIR(status.st_mode));
}

bool table_detect(struct folder *folder, bool *is_table, struct error *err)
{
    static const char *const needed[] = {"snapshot", "schema"};
    *is_table = has_paths(folder);
    for (size_t i = 0; i < COUNT_OF(needed) && *is_table; i++) {
        struct place place;
        bool ok = folder_find(folder, needed[i], NULL, &place, err) || err->code == ENOENT;
        *is_table = place.folder != NULL;
        place_release(&place);
        if (!ok)
            return error_wrap(err, "%s", folder_name(folder));
    }
    return true;
}

/* A table that is dropped and made again uses the same names for other schemas. */
static bool identify(struct table *table, int64_t schema_id, struct error *err)
{
    struct source *source = table_numbered(table, "schema", schema_id, err);
    if (source)
        table->id = source->id;
    source_release(source);
    return source != NULL;
}

static bool newest_schema_id(struct table *table, int64_t *id, struct error *err)
{
    struct range ids;
    if (!table_numbers(table, "schema", 0, &ids, err))
        return false;
    *id = ids.end - 1;
    return *id >= 0 || error_set(err, EREFUSED, "%s: the table has no schema", table->root);
}

struct schema *schema_latest(struct table *table, struct error *err)
{
    int64_t id;
    return newest_schema_id(table, &id, err) ? schema_open(table, id, err) : NULL;
}

static bool start(struct table *table, struct error *err)
{
    table->root = text_copy(folder_name(table->folder), err);
    if (!table->root)
        return false;
    if (text_ends_with_nocase(table->root, "/"))
        table->root[strlen(table->root) - 1] = '\0';
    int64_t id;
    if (!newest_schema_id(table, &id, err) || !identify(table, id, err))
        return false;
    struct schema *schema = schema_open(table, id, err);
    cache_release(schema);
    return schema != NULL;
}

struct table *table_open(struct io *io, struct folder *folder, struct error *err)
{
    struct table *table = allocate(1, sizeof *table, err);
    if (!table)
        return NULL;
    table->io = io;
    table->folder = folder_retain(folder);
    atomic_init(&table->references, 1);
    if (start(table, err))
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
