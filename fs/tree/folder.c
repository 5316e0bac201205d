/* A directory of sources. Packs, blob files and videos become directories; other files pass
 * through. One that turns out to be a table lists as a table does, and keeps its own names too. */
#include "fs/tree/node.h"

#include "core/io/folder.h"
#include "fs/tree/blob.h"
#include "fs/tree/table.h"

static struct node *passed_node(struct slot slot, struct source *source, struct error *err)
{
    if (source_open(source, SOURCE_HEAD, err))
        return region_node(slot, &(struct region){source, 0, source->version.size}, err);
    source_failed(err);
    return NULL;
}

/* Releases the place. */
static struct node *place_node(struct slot slot, struct place *place, struct error *err)
{
    enum file_type type = name_to_file_type(slot.name);
    struct node *node;
    if (place->folder)
        node = folder_node(slot, place->folder, err);
    else if (type == TYPE_PACK)
        node = pack_node(slot, place->source, err);
    else if (type == TYPE_BLOB)
        node = blob_node(slot, place->source, (struct blob_type){0}, err);
    else if (type == TYPE_VIDEO)
        node = video_node(slot, &(struct video_place){{place->source}, {place->source}, -1}, err);
    else
        node = passed_node(slot, place->source, err);
    place_release(place);
    return node;
}

static struct node *lookup_own(struct node *directory, const char *name, struct error *err)
{
    enum file_type type = name_to_file_type(name);
    enum source_edge edge = type == TYPE_PACK || type == TYPE_BLOB ? SOURCE_TAIL : SOURCE_HEAD;
    struct place place = {0};
    if (!folder_find(directory->folder, name, type == TYPE_OTHER ? NULL : &edge, &place, err))
        return NULL;
    return place_node(slot_in(directory, name), &place, err);
}

static struct node *lookup(struct node *directory, const char *name, struct error *err)
{
    if (!table_has_member(name))
        return lookup_own(directory, name, err);
    const struct table_view *view;
    if (!tables_find(directory->tree, directory->folder, TABLE_KNOWN, &view, err))
        return NULL;
    struct node *own = view ? NULL : lookup_own(directory, name, err);
    if (!view && (own || err->code != ENOENT ||
                  !tables_find(directory->tree, directory->folder, TABLE_ASKED, &view, err)))
        return own;
    return view ? table_lookup(directory, name, err) : node_absent(err);
}

struct folder_listing {
    struct node *directory;
    const struct listing *listing;
};

static bool show(void *context, const struct folder_entry *found)
{
    const struct folder_listing *state = context;
    bool passes = !found->is_folder && name_to_file_type(found->name) == TYPE_OTHER;
    struct entry entry = {found->name, passes ? NODE_FILE : NODE_DIRECTORY, found->next};
    struct place place = {0};
    struct error left_to_lookup;
    if (state->listing->with_nodes && (!passes || found->version) &&
        folder_enter(state->directory->folder, found, &place, &left_to_lookup))
        entry.node = place_node(slot_in(state->directory, found->name), &place, &left_to_lookup);
    return listing_show(state->listing, &entry);
}

static bool list(struct node *directory, const struct listing *listing, struct error *err)
{
    const struct table_view *view;
    enum table_search search = listing->position ? TABLE_KNOWN : TABLE_LISTED;
    if (!tables_find(directory->tree, directory->folder, search, &view, err))
        return false;
    if (view) {
        table_list(view, listing);
        return true;
    }
    struct folder_listing state = {directory, listing};
    return folder_list(directory->folder, listing->position, show, &state, err);
}

struct node *folder_node(struct slot slot, struct folder *folder, struct error *err)
{
    static const struct node_kind kind = {NODE_DIRECTORY, .holds_videos = true, .lookup = lookup,
                                          .list = list};
    return node_new(slot, &(struct node_parts){&kind, .folder = folder}, err);
}
