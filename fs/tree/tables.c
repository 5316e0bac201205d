#include "fs/tree/tables.h"

#include "core/base/json.h"
#include "core/base/text.h"
#include "core/net/s3.h"

#include <assert.h>
#include <stdlib.h>

struct tables {
    struct io *io;
    pthread_mutex_t lock;
    const struct table_view *newest;
    json_t *latest; /* see tables_set_latest; or NULL */
};

struct tables *tables_new(struct io *io, struct error *err)
{
    struct tables *tables = allocate(1, sizeof *tables, err);
    if (tables)
        tables->io = io;
    return tables;
}

static void view_free(const struct table_view *view)
{
    table_release(view->table);
    free((void *)view);
}

void tables_free(struct tables *tables)
{
    if (!tables)
        return;
    while (tables->newest) {
        const struct table_view *view = tables->newest;
        tables->newest = view->older;
        view_free(view);
    }
    json_decref(tables->latest);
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

const struct table_view *tables_known(struct tables *tables, const struct folder *folder)
{
    return view_among(tables_newest(tables), folder);
}

/* A name need not be UTF-8, as a key must. */
static json_t *key_of(const struct table_view *view)
{
    return json_text(folder_name(view->table->folder));
}

bool tables_write_latest(struct tables *tables, struct buffer *out, struct error *err)
{
    json_t *latest = tables && tables->latest ? json_deep_copy(tables->latest) : json_object();
    for (const struct table_view *view = tables_newest(tables); view; view = view->older) {
        json_t *key = key_of(view);
        int64_t id = range_length(view->snapshots) > 0 ? view->snapshots.end - 1 : 0;
        json_put(&latest, json_string_value(key), json_integer(id));
        json_decref(key);
    }
    return json_write(latest, true, out, err);
}

/* If the snapshot has expired since, it is still the latest, and using it fails. */
static bool keep_latest(const struct tables *tables, struct table_view *view, struct error *err)
{
    json_t *key = key_of(view);
    if (!key)
        return error_memory(err);
    int64_t id = json_get_number(tables->latest, json_string_value(key), -1);
    json_decref(key);
    if (id == 0)
        view->snapshots = (struct range){0};
    else if (id > 0 && id < INT64_MAX)
        view->snapshots = (struct range){min64(max64(view->snapshots.start, 1), id), id + 1};
    return true;
}

bool tables_set_latest(struct tables *tables, const char *text, struct error *err)
{
    if (!tables)
        return true;
    assert(!tables->latest);
    tables->latest = json_read(cursor_of(text, strlen(text)), err);
    if (!tables->latest && err->code == ENOMEM)
        return false;
    if (!tables->latest)
        return error_set(err, EUSAGE, "latest must be the text of a .gopfs/latest.json");
    for (const struct table_view *view = tables->newest; view; view = view->older) {
        if (!keep_latest(tables, (struct table_view *)view, err))
            return false;
    }
    return true;
}

static struct table_view *view_open(struct request *req, struct tables *tables,
                                    struct folder *folder)
{
    struct table_view *view = allocate(1, sizeof *view, &req->error);
    if (!view)
        return NULL;
    view->table = table_open(req, tables->io, folder);
    if (!view->table)
        goto fail;
    if (!table_snapshot_ids(req, view->table, &view->snapshots))
        goto fail;
    if (!keep_latest(tables, view, &req->error))
        goto fail;
    return view;

fail:
    view_free(view);
    return NULL;
}

/* Of two threads that meet a table at once, the first decides its snapshots. */
static const struct table_view *add_view(struct request *req, struct tables *tables,
                                         struct folder *folder)
{
    struct table_view *view = view_open(req, tables, folder);
    if (!view)
        return NULL;
    mutex_lock(&tables->lock);
    view->older = tables->newest;
    const struct table_view *first = view_among(view->older, folder);
    if (!first)
        tables->newest = view;
    mutex_unlock(&tables->lock);
    if (!first)
        return view;
    view_free(view);
    return first;
}

/* The directories on the first page of a listing. */
struct table_signs {
    int metadata;  /* how many of `schema` and `snapshot` */
    bool has_data; /* some are named as partitions, buckets or manifests are */
};

static bool note_signs(void *context, const struct folder_entry *entry)
{
    struct table_signs *signs = context;
    const char *name = entry->name;
    if (entry->is_folder) {
        if (text_is(name, "schema") || text_is(name, "snapshot"))
            signs->metadata++;
        if (strchr(name, '=') || text_is(name, "manifest") ||
            strncmp(name, "bucket-", strlen("bucket-")) == 0)
            signs->has_data = true;
    }
    return strcmp(name, "snapshots") < 0;
}

static bool detect(struct request *req, struct folder *folder, enum table_search search,
                   bool *is_table)
{
    if (search == TABLE_LISTED && uri_is_s3(folder_name(folder))) {
        struct table_signs signs = {0};
        bool is_cut;
        if (!folder_first_page(req, folder, note_signs, &signs, &is_cut))
            return false;
        *is_table = signs.metadata == 2 || (is_cut && signs.has_data);
        if (!*is_table)
            return true;
    }
    return table_detect(req, folder, is_table);
}

/* After a failure, `*is_table` tells whether it was that of a table. */
static bool find(struct request *req, struct tables *tables, struct folder *folder,
                 enum table_search search, const struct table_view **view, bool *is_table)
{
    *view = tables_known(tables, folder);
    *is_table = *view != NULL;
    if (*view || !tables)
        return true;
    bool detected;
    if (!detect(req, folder, search, &detected))
        return false;
    if (!detected)
        return true;
    *is_table = true;
    *view = add_view(req, tables, folder);
    return *view != NULL;
}

bool tables_find(struct request *req, struct tables *tables, struct folder *folder,
                 enum table_search search, const struct table_view **view)
{
    bool is_table;
    return find(req, tables, folder, search, view, &is_table);
}

bool tables_find_or_warn(struct request *req, struct tables *tables, struct folder *folder,
                         enum table_search search, const struct table_view **view)
{
    bool is_table;
    if (find(req, tables, folder, search, view, &is_table))
        return true;
    bool is_table_at_fault = error_is_permanent(&req->error) || req->error.code == ENOENT;
    if (!is_table || !is_table_at_fault)
        return false;
    log_warning(&tables->io->log, "%s; showing its files as they are", req->error.text);
    return true;
}
