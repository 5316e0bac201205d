/* Which folders are tables. */
#include "fs/tree/table.h"

#include "core/base/text.h"
#include "core/net/s3.h"

#include <stdlib.h>

struct tables {
    pthread_mutex_t lock;
    const struct table_view *newest;
};

struct tables *tables_new(struct error *err)
{
    struct tables *tables = allocate(1, sizeof *tables, err);
    if (tables)
        *tables = (struct tables){PTHREAD_MUTEX_INITIALIZER};
    return tables;
}

static void view_free(const struct table_view *view)
{
    table_release(view->table);
    free((void *)view);
}

void tables_free(struct tables *tables)
{
    while (tables && tables->newest) {
        const struct table_view *view = tables->newest;
        tables->newest = view->older;
        view_free(view);
    }
    free(tables);
}

const struct table_view *tables_newest(struct tables *tables)
{
    if (!tables)
        return NULL;
    mutex_lock(&tables->lock);
    const struct table_view *view = tables->newest;
    mutex_unlock(&tables->lock);
    return view;
}

static const struct table_view *view_among(const struct table_view *view,
                                           const struct folder *folder)
{
    while (view && !text_is(folder_name(view->table->folder), folder_name(folder)))
        view = view->older;
    return view;
}

/* Of two threads that meet a table at once, the first decides its snapshots. */
static const struct table_view *add_view(struct request *req, struct tree *tree,
                                         struct folder *folder)
{
    struct table_view *view = allocate(1, sizeof *view, &req->error);
    if (!view)
        return NULL;
    view->table = table_open(req, tree->io, folder);
    if (!view->table || !table_snapshot_ids(req, view->table, &view->snapshots)) {
        view_free(view);
        return NULL;
    }
    mutex_lock(&tree->tables->lock);
    view->older = tree->tables->newest;
    const struct table_view *first = view_among(view->older, folder);
    if (!first)
        tree->tables->newest = view;
    mutex_unlock(&tree->tables->lock);
    if (!first)
        return view;
    view_free(view);
    return first;
}

struct glance {
    int marks;
    bool has_data; /* directories named as partitions, buckets or manifests are */
};

static bool glance_at(void *context, const struct folder_entry *entry)
{
    struct glance *glance = context;
    const char *name = entry->name;
    if (entry->is_folder) {
        glance->marks += text_is(name, "schema") || text_is(name, "snapshot");
        glance->has_data |=
            strchr(name, '=') || text_is(name, "manifest") || text_take(&name, "bucket-");
    }
    return strcmp(entry->name, "snapshots") < 0;
}

static bool may_be_table(struct request *req, struct folder *folder, bool *may_be)
{
    struct glance glance = {0};
    bool is_cut;
    if (!folder_first_page(req, folder, glance_at, &glance, &is_cut))
        return false;
    *may_be = glance.marks == 2 || (is_cut && glance.has_data);
    return true;
}

bool tables_find(struct request *req, struct tree *tree, struct folder *folder,
                 enum table_search search, const struct table_view **view)
{
    *view = view_among(tables_newest(tree->tables), folder);
    if (*view || !tree->tables || search == TABLE_KNOWN)
        return true;
    bool is_table = true;
    if (search == TABLE_LISTED && uri_is_s3(folder_name(folder)) &&
        !may_be_table(req, folder, &is_table))
        return false;
    if (is_table && !table_detect(req, folder, &is_table))
        return false;
    if (!is_table || (*view = add_view(req, tree, folder)))
        return true;
    if (!tree->root || !(error_is_permanent(&req->error) || req->error.code == ENOENT))
        return false;
    log_warning(&tree->io->log, "%s; showing its files as they are", req->error.text);
    return true;
}
