/* A column's `files/`: each of its packs or blob files in the snapshot, in the order of rows. */
#include "fs/tree/table.h"

#include "core/paimon/rows.h"
#include "fs/tree/blob.h"

static struct node *file_node(struct request *req, struct slot slot, const struct column_view *view,
                              const struct table_file *file)
{
    struct source *source = table_file_open(req, view->state->table, file);
    if (!source) {
        source_failed(&req->error);
        return NULL;
    }
    struct node *node = file->kind == FILE_VIDEO
                            ? pack_node(slot, source, &req->error)
                            : blob_node(slot, source, column_blob_type(view->column), &req->error);
    source_release(source);
    return node;
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    struct column_view view;
    if (!column_view_open(req, directory, &view))
        return NULL;
    const struct table_file *file = state_file_named(view.state, name);
    struct node *node = file && file->field_id == view.column->id
                            ? file_node(req, slot_in(directory, name), &view, file)
                            : node_absent(&req->error);
    cache_release(view.state);
    return node;
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    struct column_view view;
    if (!column_view_open(req, directory, &view))
        return false;
    const struct file_set *set = state_files(view.state, view.column->id);
    for (int64_t at = listing->position; at < (int64_t)set->count; at++)
        if (!listing_show(listing,
                          &(struct node_entry){set->files[at]->name, NODE_DIRECTORY, at + 1}))
            break;
    cache_release(view.state);
    return true;
}

const struct node_ops table_files_directory = {NODE_DIRECTORY, .holds_videos = true,
                                               .lookup = lookup, .list = list};
