#include "core/paimon/table.h"

#include "core/base/text.h"
#include "core/net/hub_uri.h"
#include "core/net/s3.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A table's files are found by their paths, which the folder of a list doesn't have. */
static bool has_paths(const struct folder *folder)
{
    const char *name = folder_name(folder);
    if (uri_is_s3(name) || uri_is_hub(name))
        return true;
    struct stat status;
    if (stat(name, &status) != 0)
        return false;
    return S_ISDIR(status.st_mode);
}

bool table_detect(struct request *req, struct folder *folder, bool *is_table)
{
    static const char *const needed[] = {"snapshot", "schema"};
    *is_table = has_paths(folder);
    for (size_t i = 0; i < COUNT_OF(needed) && *is_table; i++) {
        struct place place;
        if (!table_find_entry(req, folder, needed[i], &place))
            return error_wrap(&req->error, "%s", folder_name(folder));
        *is_table = place.folder != NULL;
        place_release(&place);
    }
    return true;
}

/* A table that is dropped and made again uses the same names for other schemas. */
static bool identify(struct request *req, struct table *table, int64_t schema_id)
{
    struct source *source = table_numbered(req, table, "schema", schema_id);
    if (!source)
        return false;
    table->id = source->id;
    source_release(source);
    return true;
}

static bool set_up(struct request *req, struct table *table)
{
    table->root = text_copy(folder_name(table->folder), &req->error);
    if (!table->root)
        return false;
    if (text_ends_with_nocase(table->root, "/"))
        table->root[strlen(table->root) - 1] = '\0';
    int64_t id;
    if (!table_newest_schema_id(req, table, &id))
        return false;
    if (!identify(req, table, id))
        return false;
    /* Opening it checks the table's layout. */
    struct schema *schema = schema_open(req, table, id);
    if (!schema)
        return false;
    cache_release(schema);
    return true;
}

struct table *table_open(struct request *req, struct io *io, struct folder *folder)
{
    struct table *table = allocate(1, sizeof *table, &req->error);
    if (!table)
        return NULL;
    table->io = io;
    table->folder = folder_retain(folder);
    atomic_init(&table->references, 1);
    if (!set_up(req, table)) {
        table_release(table);
        return NULL;
    }
    return table;
}

struct table *table_retain(struct table *table)
{
    atomic_fetch_add(&table->references, 1);
    return table;
}

void table_release(struct table *table)
{
    if (!table)
        return;
    unsigned references = atomic_fetch_sub(&table->references, 1);
    assert(references > 0);
    if (references > 1)
        return;
    folder_release(table->folder);
    free(table->root);
    free(table);
}
