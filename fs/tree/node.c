#include "fs/tree/node.h"

#include "core/base/text.h"
#include "core/storage/folder.h"

#include <stdlib.h>

#define ABOUT_NAME ".gopfs"

enum {
    NODE_OVERHEAD = 144,   /* the allocator's header, and a mount's record of the node */
    SOURCE_OVERHEAD = 256, /* a source or a folder, apart from its names */
};

uint64_t node_inode_of(const struct node *directory, const char *name)
{
    /* Some programs take 0 for no file, or keep the number signed. 1 is the root. */
    return text_hash(name, directory->inode * UINT64_C(0x9e3779b97f4a7c15)) >> 1 | 2;
}

/* What a node keeps alive besides itself. */
static size_t held_bytes(const struct node *parent, const struct node_parts *parts)
{
    if (parts->folder)
        return SOURCE_OVERHEAD + 2 * strlen(folder_name(parts->folder));
    if (!parts->source || (parent && parent->source == parts->source))
        return 0;
    return SOURCE_OVERHEAD + strlen(parts->source->uri) + strlen(parts->source->name);
}

static void charge(struct tree *tree, int64_t nodes, int64_t bytes)
{
    tree->nodes += nodes;
    tree->node_bytes += bytes;
    cache_charge(tree->io->cache, bytes);
}

struct node *node_new(struct slot slot, const struct node_parts *parts, struct error *err)
{
    size_t name_size = strlen(slot.name) + 1;
    size_t size = sizeof(struct node) + parts->data_size + name_size;
    struct node *node = allocate(1, size, err);
    if (!node)
        return NULL;
    node->kind = parts->kind;
    node->tree = slot.tree;
    node->parent = slot.parent ? node_retain(slot.parent) : NULL;
    node->source = parts->source ? source_retain(parts->source) : NULL;
    node->folder = parts->folder ? folder_retain(parts->folder) : NULL;
    node->name = memcpy((char *)node->data + parts->data_size, slot.name, name_size);
    node->inode = slot.parent ? node_inode_of(slot.parent, slot.name) : 1;
    node->size = parts->size;
    node->bytes = (uint32_t)(size + NODE_OVERHEAD + held_bytes(slot.parent, parts));
    atomic_init(&node->references, 1);
    if (parts->data_size)
        memcpy(node->data, parts->data, parts->data_size);
    charge(slot.tree, 1, node->bytes);
    return node;
}

struct node *node_retain(struct node *node)
{
    node->references++;
    return node;
}

void node_release(struct node *node)
{
    while (node && --node->references == 0) {
        struct node *parent = node->parent;
        charge(node->tree, -1, -(int64_t)node->bytes);
        if (node->kind->clear)
            node->kind->clear(node);
        source_release(node->source);
        if (node->folder)
            folder_release(node->folder);
        free(node);
        node = parent;
    }
}

static struct timespec mtime_of(const struct node *node)
{
    for (; node; node = node->parent) {
        if (node->source && source_is_open(node->source))
            return node->source->version.mtime;
        if (node->folder)
            return folder_mtime(node->folder);
    }
    return (struct timespec){0};
}

struct node_status node_status(const struct node *node)
{
    return (struct node_status){node->kind->type, node->size, mtime_of(node), node->inode,
                                node->kind->changes};
}

const char *node_name(const struct node *node)
{
    return node->name;
}

struct node *node_parent(const struct node *node)
{
    return node->parent;
}

struct io *node_io(const struct node *node)
{
    return node->tree->io;
}

int64_t node_bytes(const struct node *node)
{
    return node->bytes;
}

/* The path from `top` down to `node`, and on to `name` unless that is NULL. */
static char *path_between(const struct node *top, const struct node *node, const char *name,
                          struct error *err)
{
    char *path = text_copy(name ? name : "", err);
    for (; path && node && node != top; node = node->parent) {
        char *longer = text_format(err, "%s%s%s", node->name, *path ? "/" : "", path);
        free(path);
        path = longer;
    }
    return path;
}

char *node_path(const struct node *node, struct error *err)
{
    return path_between(node->tree->root, node, node->parent ? NULL : ".", err);
}

/* Names the nearest source or folder, and the path from there. Returns false. */
static bool add_error_path(struct node *node, const char *name, struct error *err)
{
    struct node *top = node;
    while (top->parent && !top->source && !top->folder)
        top = top->parent;
    const char *origin = top->source ? top->source->name : folder_name(top->folder);
    if (top->folder && strncmp(err->text, origin, strlen(origin)) == 0)
        return false;
    struct error ignored;
    char *path = path_between(top, node, name, &ignored);
    if (path && *path)
        error_prefix(err, "%s", path);
    free(path);
    if (top->kind == &video_directory)
        return error_wrap(err, "%s", video_name(node_data(top)).text);
    return error_wrap(err, "%s", origin);
}

struct node *node_absent(struct error *err)
{
    error_from_errno(err, ENOENT);
    return NULL;
}

bool source_failed(struct error *err)
{
    if (err->code == ENOENT)
        err->code = EGONE;
    return false;
}

struct node *node_lookup(struct request *req, struct node *directory, const char *name)
{
    struct node *node = NULL;
    if (directory->kind->type != NODE_DIRECTORY)
        error_from_errno(&req->error, ENOTDIR);
    else if (!text_is_file_name(name))
        node_absent(&req->error);
    else if (!directory->parent && text_is(name, ABOUT_NAME))
        node =
            node_new(slot_in(directory, name), &(struct node_parts){&about_directory}, &req->error);
    else
        node = directory->kind->lookup(req, directory, name);
    if (!node)
        add_error_path(directory, name, &req->error);
    return node;
}

/* At the root, `.gopfs` comes first and shadows an entry of its name. */
static bool show_after_about(void *context, const struct node_entry *entry)
{
    const struct node_listing *listing = context;
    struct node_entry shifted = *entry;
    shifted.next++;
    return text_is(entry->name, ABOUT_NAME) || listing->visit(listing->context, &shifted);
}

static bool list_root(struct request *req, struct node *root, struct node_listing listing)
{
    struct node_entry about = {ABOUT_NAME, NODE_DIRECTORY, 1};
    if (listing.position == 0 && !listing_show(&listing, &about))
        return true;
    struct node_listing rest = {max64(listing.position - 1, 0), listing.with_nodes,
                                show_after_about, &listing};
    return root->kind->list(req, root, &rest);
}

bool node_list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    bool ok = true;
    if (directory->kind->type != NODE_DIRECTORY)
        ok = error_errno(&req->error, ENOTDIR);
    else if (!directory->parent)
        ok = list_root(req, directory, *listing);
    else if (directory->kind->list)
        ok = directory->kind->list(req, directory, listing);
    return ok || add_error_path(directory, NULL, &req->error);
}

bool node_read(struct request *req, struct node *node, struct range range, void *out)
{
    bool ok = node->kind->read ? range.start == range.end || node->kind->read(req, node, range, out)
                               : error_errno(&req->error, EISDIR);
    return ok || add_error_path(node, NULL, &req->error);
}

bool node_video(struct request *req, struct node *node, struct video_location *place)
{
    return place_of(req, node, place) || add_error_path(node, NULL, &req->error);
}

bool listing_show(const struct node_listing *listing, const struct node_entry *entry)
{
    bool more = listing->visit(listing->context, entry);
    node_release(entry->node);
    return more;
}

struct node *members_lookup(struct request *req, const struct member *members,
                            struct node *directory, const char *name)
{
    while (members->name && !text_is(members->name, name))
        members++;
    if (!members->name)
        return node_absent(&req->error);
    if (members->make)
        return members->make(req, slot_in(directory, name));
    return node_new(slot_in(directory, name), &(struct node_parts){members->directory},
                    &req->error);
}

void members_list(const struct member *members, int64_t first, const struct node_listing *listing)
{
    for (int64_t at = first; members->name; members++, at++) {
        struct node_entry entry = {members->name, members->make ? NODE_FILE : NODE_DIRECTORY,
                                   at + 1};
        if (at >= listing->position && !listing_show(listing, &entry))
            break;
    }
}
