/* A column's `files/`: each of its packs or blob files in the snapshot, in the order of rows. */
#include "fs/tree/table.h"

#include "core/table/rows.h"
#include "fs/tree/blob.h"

static struct node *file_node(struct slot slot, const struct column_view *view,
                              const struct table_file *file, struct error *err)
{
    struct source *source = table_file_open(view->state->table, file, err);
    if (!source) {
        source_failed(err);
        return NULL;
    }
    struct node *node = file->kind == FILE_VIDEO
                            ? pack_node(slot, source, err)
                            : blob_node(slot, source, column_blob_type(view->column), err);
    source_release(source);
    return node;
}

static struct node *lookup(struct node *directory, const char *name, struct error *err)
{
    struct column_view view;
    if (!column_view_open(directory, &view, err))
        return NULL;
    const struct table_file *file = state_file_named(view.state, name);
    struct node *node = file && file->field_id == view.column->id
                            ? file_node(slot_in(directory, name), &view, file, err)
                            : node_absent(err);
    cache_release(view.state);
    return node;
}

static bool list(struct node *directory, const struct listing *listing, struct error *err)
{
    struct column_view view;
    if (!column_view_open(directory, &view, err))
        return false;
    const struct file_set *set = state_files(view.state, view.column->id);
    for (int64_t at = listing->position; at < (int64_t)set->count; at++)
        if (!listing_show(listing, &(struct entry){set->files[at]->name, NODE_DIRECTORY, at + 1}))
            break;
    cache_release(view.state);
    return true;
}

const struct node_kind table_files_directory = {NODE_DIRECTORY, .holds_videos = true,
                                                .lookup = lookup, .list = list};
