/* A directory of sources. Packs, blob files and videos become directories; other files pass
 * through. One that turns out to be a table lists as a table does, and keeps its own names too. */
#include "fs/tree/node.h"

#include "core/storage/folder.h"
#include "fs/tree/blob.h"
#include "fs/tree/table.h"

static struct node *passed_node(struct request *req, struct slot slot, struct source *source)
{
    if (source_open(req, source, SOURCE_HEAD))
        return region_node(slot, &(struct region){source, 0, source->version.size}, &req->error);
    source_failed(&req->error);
    return NULL;
}

/* Releases the place. */
static struct node *place_node(struct request *req, struct slot slot, struct place *place)
{
    enum file_type type = file_type_of_name(slot.name);
    struct node *node;
    if (place->folder)
        node = folder_node(slot, place->folder, &req->error);
    else if (type == TYPE_PACK)
        node = pack_node(slot, place->source, &req->error);
    else if (type == TYPE_BLOB)
        node = blob_node(slot, place->source, (struct blob_type){0}, &req->error);
    else if (type == TYPE_VIDEO)
        node = video_node(slot, &(struct video_location){{place->source}, {place->source}, -1},
                          &req->error);
    else
        node = passed_node(req, slot, place->source);
    place_release(place);
    return node;
}

static struct node *lookup_own(struct request *req, struct node *directory, const char *name)
{
    enum file_type type = file_type_of_name(name);
    enum source_edge edge = type == TYPE_PACK || type == TYPE_BLOB ? SOURCE_TAIL : SOURCE_HEAD;
    struct place place = {0};
    if (!folder_find(req, directory->folder, name, type == TYPE_OTHER ? NULL : &edge, &place))
        return NULL;
    return place_node(req, slot_in(directory, name), &place);
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    if (!table_has_member(name))
        return lookup_own(req, directory, name);
    const struct table_view *view;
    if (!tables_find(req, directory->tree, directory->folder, TABLE_KNOWN, &view))
        return NULL;
    struct node *own = view ? NULL : lookup_own(req, directory, name);
    if (!view && (own || req->error.code != ENOENT ||
                  !tables_find(req, directory->tree, directory->folder, TABLE_ASKED, &view)))
        return own;
    return view ? table_lookup(req, directory, name) : node_absent(&req->error);
}

struct folder_listing {
    struct node *directory;
    const struct node_listing *listing;
    struct request *req;
};

static bool show(void *context, const struct folder_entry *found)
{
    const struct folder_listing *state = context;
    bool passes = !found->is_folder && file_type_of_name(found->name) == TYPE_OTHER;
    struct node_entry entry = {found->name, passes ? NODE_FILE : NODE_DIRECTORY, found->next};
    struct place place = {0};
    struct request left_to_lookup = request_child(state->req);
    if (state->listing->with_nodes && (!passes || found->version) &&
        folder_enter(&left_to_lookup, state->directory->folder, found, &place))
        entry.node = place_node(&left_to_lookup, slot_in(state->directory, found->name), &place);
    return listing_show(state->listing, &entry);
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    const struct table_view *view;
    enum table_search search = listing->position ? TABLE_KNOWN : TABLE_LISTED;
    if (!tables_find(req, directory->tree, directory->folder, search, &view))
        return false;
    if (view) {
        table_list(view, listing);
        return true;
    }
    struct folder_listing state = {directory, listing, req};
    return folder_list(req, directory->folder, listing->position, show, &state);
}

struct node *folder_node(struct slot slot, struct folder *folder, struct error *err)
{
    static const struct node_ops kind = {NODE_DIRECTORY, .holds_videos = true, .lookup = lookup,
                                         .list = list};
    return node_new(slot, &(struct node_parts){&kind, .folder = folder}, err);
}
