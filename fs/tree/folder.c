#include "fs/tree/folder.h"

#include "core/base/text.h"
#include "core/io/read.h"
#include "core/storage/folder.h"
#include "core/storage/pins.h"
#include "core/video/stored_read.h"
#include "fs/tree/blob.h"
#include "fs/tree/dataset.h"
#include "fs/tree/names.h"
#include "fs/tree/pack.h"
#include "fs/tree/table.h"
#include "fs/tree/tables.h"
#include "fs/tree/video.h"

#include <assert.h>
#include <stdlib.h>

static bool read_passed(struct request *req, struct node *node, struct range range, void *out)
{
    if (!region_read_range(req, region_of(node->source), &hint_file, range, out))
        return false;
    return pins_add(node->context->pins, node->source, &req->error);
}

static bool read_stored(struct request *req, struct node *node, struct range range, void *out)
{
    if (!stored_read(req, node->source, file_type_of_name(node->name), range, out))
        return false;
    return pins_add(node->context->pins, node->source, &req->error);
}

/* Showing a file's size pins it. But a size from a server's listing may be out of date, and goes to
 * the kernel with a plain `ls` too, so then the first read does. */
static bool open_passed(struct request *req, struct pins *pins, struct source *source,
                        enum file_type type)
{
    if (source_is_open(source)) {
        if (!source->remote)
            return pins_add(pins, source, &req->error);
        if (!pins_refuse(pins, source))
            return true;
    }
    if (!pins_guard(pins, source, &req->error))
        return false;
    return source_open(req, source, file_type_edge(type));
}

static struct node *passed_node(struct request *req, struct node_slot slot, struct source *source,
                                enum file_type type)
{
    static const struct node_ops plain_ops = {.type = NODE_FILE, .read = read_passed};
    static const struct node_ops remote_video_ops = {
        .type = NODE_FILE, .uncached = true, .read = read_stored};
    if (!open_passed(req, slot.context->pins, source, type)) {
        node_source_failed(&req->error);
        return NULL;
    }
    struct node_parts parts = {
        .ops = type != TYPE_OTHER && source->remote ? &remote_video_ops : &plain_ops,
        .size = source->version.size,
        .source = source,
    };
    return node_new(slot, &parts, &req->error);
}

static struct node *whole_video_node(struct node_slot slot, struct source *source,
                                     struct error *err)
{
    struct video_location location = {
        .bytes = {.source = source},
        .index = {.source = source},
        .number = -1,
    };
    return video_node(slot, &location, err);
}

struct node *source_node(struct request *req, struct node_slot slot, struct source *source,
                         enum file_type type)
{
    switch (type) {
    case TYPE_PACK:
        return pack_node(slot, source, &req->error);
    case TYPE_BLOB:
        return blob_node(slot, source, (struct blob_type){0}, &req->error);
    case TYPE_VIDEO:
        return whole_video_node(slot, source, &req->error);
    case TYPE_OTHER:
        break;
    }
    return passed_node(req, slot, source, type);
}

/* A walk looks for videos, in whatever form readers see them. */
static bool shows_videos_as_files(const struct node *directory, const struct node_listing *listing)
{
    return directory->context->io->options.videos_are_files && !(listing && listing->for_walk);
}

/* A file that is shown as a directory is pinned only when something inside it is used. */
static struct node *entry_node(struct request *req, struct node_slot slot, struct source *source,
                               bool stays_file)
{
    enum file_type type = file_type_of_name(slot.name);
    if (stays_file)
        return passed_node(req, slot, source, type);
    if (!pins_guard(slot.context->pins, source, &req->error))
        return NULL;
    return source_node(req, slot, source, type);
}

/* Releases the place. */
static struct node *place_node(struct request *req, struct node_slot slot, struct place *place,
                               bool stays_file)
{
    assert(place->folder || place->source);
    struct node *node;
    if (place->folder)
        node = folder_node(slot, place->folder, &req->error);
    else
        node = entry_node(req, slot, place->source, stays_file);
    place_release(place);
    return node;
}

static struct node *lookup_own(struct request *req, struct node *directory, const char *name)
{
    enum file_type type = file_type_of_name(name);
    enum source_edge edge = file_type_edge(type);
    struct place place = {0};
    if (!folder_find(req, directory->folder, name, type == TYPE_OTHER ? NULL : &edge, &place))
        return NULL;
    bool stays_file = type == TYPE_OTHER || shows_videos_as_files(directory, NULL);
    return place_node(req, node_slot_in(directory, name), &place, stays_file);
}

static struct node *directory_of_file(struct request *req, struct node_slot slot,
                                      struct source *source, enum file_type type)
{
    if (!pins_guard(slot.context->pins, source, &req->error))
        return NULL;
    if (type != TYPE_OTHER)
        return source_node(req, slot, source, type);
    bool is_video;
    if (!file_type_is_video(req, source, &is_video)) {
        node_source_failed(&req->error);
        return NULL;
    }
    if (!is_video)
        return node_absent(&req->error);
    return source_node(req, slot, source, TYPE_VIDEO);
}

/* `name` is that of a file, and then the suffix. */
static struct node *lookup_file_directory(struct request *req, struct node_slot slot,
                                          const char *name)
{
    char *file = strndup(name, strlen(name) - strlen(DIRECTORY_SUFFIX));
    if (!file) {
        error_from_errno(&req->error, ENOMEM);
        return NULL;
    }
    enum file_type type = file_type_of_name(file);
    enum source_edge edge = file_type_edge(type);
    struct place place = {0};
    struct node *node = NULL;
    if (folder_find(req, slot.parent->folder, file, &edge, &place))
        node = place.source ? directory_of_file(req, slot, place.source, type)
                            : node_absent(&req->error);
    place_release(&place);
    free(file);
    return node;
}

static bool has_own(struct request *req, struct node *directory, const char *name)
{
    struct place place = {0};
    bool found = folder_find(req, directory->folder, name, NULL, &place);
    place_release(&place);
    return found;
}

/* NAME.d is the directory of the file NAME, with a % in front for each own entry in its way. */
static struct node *lookup_suffixed(struct request *req, struct node *directory, const char *name)
{
    struct node *node = lookup_own(req, directory, name);
    for (const char *rest = name; !node && req->error.code == ENOENT; rest++) {
        node = lookup_file_directory(req, node_slot_in(directory, name), rest);
        if (node || req->error.code != ENOENT || *rest != '%')
            break;
        if (!has_own(req, directory, rest + 1))
            break;
    }
    return node;
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    struct node *member;
    if (!dataset_lookup(req, directory, name, &member) || member)
        return member;
    const char *suffix = strrchr(name, '.');
    if (suffix && text_is(suffix, DIRECTORY_SUFFIX))
        return lookup_suffixed(req, directory, name);
    if (!table_has_member(name))
        return lookup_own(req, directory, name);
    struct tables *tables = directory->context->tables;
    if (tables_known(tables, directory->folder))
        return table_lookup(req, directory, name);

    struct node *own = lookup_own(req, directory, name);
    if (own || req->error.code != ENOENT)
        return own;
    const struct table_view *view;
    if (!tables_find_or_warn(req, tables, directory->folder, TABLE_ASKED, &view))
        return NULL;
    if (!view)
        return node_absent(&req->error);
    return table_lookup(req, directory, name);
}

struct folder_listing {
    struct request *req;
    struct node *directory;
    const struct node_listing *listing;
};

/* NULL if that fails: the entry is listed all the same, and its lookup tells the cause. */
static struct node *listed_node(const struct folder_listing *state,
                                const struct folder_entry *found, bool stays_file)
{
    struct request attempt = request_child(state->req);
    struct place place = {0};
    if (!folder_enter(&attempt, state->directory->folder, found, &place))
        return NULL;
    /* Finding out whether the listing or the pin is out of date would take a request. */
    if (place.source && source_is_open(place.source) && stays_file &&
        pins_refuse(state->directory->context->pins, place.source)) {
        place_release(&place);
        return NULL;
    }
    struct node *node =
        place_node(&attempt, node_slot_in(state->directory, found->name), &place, stays_file);
    if (node && node->source)
        pins_doubt(node->source);
    return node;
}

static bool show(void *context, const struct folder_entry *found)
{
    const struct folder_listing *state = context;
    bool passes = !found->is_folder && (file_type_of_name(found->name) == TYPE_OTHER ||
                                        shows_videos_as_files(state->directory, state->listing));
    struct node_entry entry = {
        .name = found->name,
        .type = passes ? NODE_FILE : NODE_DIRECTORY,
        .next = found->next + DATASET_MEMBERS,
    };
    if (state->listing->with_nodes && (!passes || found->version))
        entry.node = listed_node(state, found, passes);
    return node_listing_show(state->listing, &entry);
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    struct tables *tables = directory->context->tables;
    const struct table_view *view;
    if (shows_videos_as_files(directory, listing))
        view = NULL;
    else if (listing->position > 0)
        view = tables_known(tables, directory->folder);
    else if (!tables_find_or_warn(req, tables, directory->folder, TABLE_LISTED, &view))
        return false;
    if (view) {
        table_list(view, listing);
        return true;
    }
    bool more;
    if (!dataset_list(req, directory, listing, &more))
        return false;
    if (!more)
        return true;
    struct folder_listing state = {req, directory, listing};
    int64_t position = max64(listing->position - DATASET_MEMBERS, 0);
    return folder_list(req, directory->folder, position, show, &state);
}

struct node *folder_node(struct node_slot slot, struct folder *folder, struct error *err)
{
    static const struct node_ops ops = {
        .type = NODE_DIRECTORY,
        .holds_videos = true,
        .lookup = lookup,
        .list = list,
    };
    return node_new(slot, &(struct node_parts){.ops = &ops, .folder = folder}, err);
}
