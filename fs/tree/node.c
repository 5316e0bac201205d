#include "fs/tree/node.h"

#include "core/base/text.h"
#include "core/storage/folder.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>

enum {
    NODE_OVERHEAD = 160,   /* the allocator's header, and a mount's record of the node */
    SOURCE_OVERHEAD = 256, /* a source or a folder, apart from its names */
    ROOT_INODE = 1,
};

static uint64_t inode_in(uint64_t directory, const char *name)
{
    /* Some programs take 0 for no file, or keep the number signed. 1 is the root. */
    return text_hash(name, directory * UINT64_C(0x9e3779b97f4a7c15)) >> 1 | 2;
}

uint64_t node_inode_of(const struct node *directory, const char *name)
{
    return inode_in(directory->inode, name);
}

uint64_t node_inode_below(const struct node *directory, const char *path)
{
    uint64_t inode = directory->inode;
    while (*path) {
        char name[NAME_MAX + 1] = "";
        size_t length = strcspn(path, "/");
        inode = inode_in(inode, strncat(name, path, length < NAME_MAX ? length : NAME_MAX));
        path += length + (path[length] == '/');
    }
    return inode;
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

static void charge(struct node_context *context, int64_t nodes, int64_t bytes)
{
    context->nodes += nodes;
    context->node_bytes += bytes;
    cache_charge(context->io->cache, bytes);
}

bool node_slot_id(struct node_slot slot, struct digest *id, struct error *err)
{
    struct buffer names = {0};
    buffer_put(&names, slot.name, strlen(slot.name) + 1);
    for (const struct node *above = slot.parent; above; above = above->parent)
        buffer_put(&names, above->name, strlen(above->name) + 1);
    bool ok = digest_of(&names, id, err);
    buffer_free(&names);
    return ok;
}

struct node *node_new(struct node_slot slot, const struct node_parts *parts, struct error *err)
{
    assert(parts->ops->type == NODE_DIRECTORY ? parts->ops->lookup != NULL
                                              : parts->ops->read != NULL);
    assert(slot.parent || parts->source || parts->folder);
    size_t name_size = strlen(slot.name) + 1;
    size_t size = sizeof(struct node) + parts->data_size + name_size;
    struct node *node = allocate(1, size, err);
    if (!node)
        return NULL;

    char *name = (char *)node->data + parts->data_size;
    memcpy(name, slot.name, name_size);
    if (parts->data_size)
        memcpy(node->data, parts->data, parts->data_size);
    node->ops = parts->ops;
    node->context = slot.context;
    node->name = name;
    node->inode = slot.parent ? node_inode_of(slot.parent, name) : ROOT_INODE;
    node->size = parts->size;
    node->bytes = (uint32_t)(size + NODE_OVERHEAD + held_bytes(slot.parent, parts));
    atomic_init(&node->references, 1);
    if (slot.parent)
        node->parent = node_retain(slot.parent);
    if (parts->source)
        node->source = source_retain(parts->source);
    if (parts->folder)
        node->folder = folder_retain(parts->folder);
    charge(slot.context, 1, node->bytes);
    return node;
}

struct node *node_retain(struct node *node)
{
    unsigned before = atomic_fetch_add(&node->references, 1);
    assert(before > 0);
    (void)before;
    return node;
}

static void node_free(struct node *node)
{
    charge(node->context, -1, -(int64_t)node->bytes);
    if (node->ops->free)
        node->ops->free(node);
    source_release(node->source);
    if (node->folder)
        folder_release(node->folder);
    free(node);
}

void node_release(struct node *node)
{
    while (node) {
        unsigned before = atomic_fetch_sub(&node->references, 1);
        assert(before > 0);
        if (before > 1)
            return;
        struct node *parent = node->parent;
        node_free(node);
        node = parent;
    }
}

static struct timespec mtime_of(const struct node *node)
{
    for (; node; node = node->parent) {
        if (node->source && source_is_open(node->source))
            return node->source->version.mtime;
        if (node->source && node->source->was_open)
            return node->source->former_mtime;
        if (node->folder)
            return folder_mtime(node->folder);
    }
    return (struct timespec){0};
}

struct node_status node_status(const struct node *node)
{
    return (struct node_status){
        .type = node->ops->type,
        .size = node->size,
        .mtime = mtime_of(node),
        .inode = node->inode,
        .changes = node->ops->changes,
        .decoded = node->ops->decoded,
        .page = node->ops->page,
    };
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
    return node->context->io;
}

int64_t node_bytes(const struct node *node)
{
    return node->bytes;
}

/* The path from `top`, or from the root if that is NULL, down to `node` and on to `name`. */
static char *path_between(const struct node *top, const struct node *node, const char *name,
                          struct error *err)
{
    char *path = text_copy(name, err);
    for (; path && node->parent && node != top; node = node->parent) {
        char *longer = text_format(err, "%s%s%s", node->name, *path ? "/" : "", path);
        free(path);
        path = longer;
    }
    return path;
}

char *node_path(const struct node *node, struct error *err)
{
    return path_between(NULL, node, node->parent ? "" : ".", err);
}

void node_add_error_path(const struct node *node, const char *name, struct error *err)
{
    const struct node *top = node;
    while (!top->source && !top->folder)
        top = top->parent;
    const char *origin = top->source ? top->source->name : folder_name(top->folder);
    if (top->folder && strncmp(err->text, origin, strlen(origin)) == 0)
        return;

    /* Without memory the message is shorter, but keeps its cause. */
    struct error ignored;
    char *path = path_between(top, node, name ? name : "", &ignored);
    if (path && *path)
        error_prefix(err, "%s", path);
    free(path);

    struct buffer description = {0};
    if (top->ops->describe)
        top->ops->describe(top, &description);
    if (description.size && !description.failed)
        origin = buffer_text(&description);
    error_prefix(err, "%s", origin);
    buffer_free(&description);
}

struct node *node_absent(struct error *err)
{
    error_from_errno(err, ENOENT);
    return NULL;
}

static const struct node_ops *directory_ops(const struct node *directory)
{
    return directory->parent ? directory->ops : directory->context->root_ops;
}

struct node *node_lookup_own(struct request *req, struct node *directory, const char *name)
{
    struct node *node = NULL;
    if (directory->ops->type != NODE_DIRECTORY)
        error_from_errno(&req->error, ENOTDIR);
    else if (!directory->ops->long_names && !text_is_file_name(name))
        error_from_errno(&req->error, ENOENT);
    else
        node = directory_ops(directory)->lookup(req, directory, name);
    return node;
}

struct node *node_lookup(struct request *req, struct node *directory, const char *name)
{
    struct node *node = node_lookup_own(req, directory, name);
    if (!node && node_is_missing(&req->error) && directory->context->lookup_missing)
        node = directory->context->lookup_missing(req, directory, name);
    if (!node)
        node_add_error_path(directory, name, &req->error);
    return node;
}

struct cancellable_listing {
    struct request *req;
    const struct node_listing *listing;
    bool cancelled;
};

/* The deadline plays no part here, as the time that passes may be the visitor's. */
static bool show_unless_cancelled(void *context, const struct node_entry *entry)
{
    struct cancellable_listing *state = context;
    state->cancelled = request_is_cancelled(state->req);
    if (state->cancelled)
        return false;
    return state->listing->visit(state->listing->context, entry);
}

static bool list_entries(struct request *req, struct node *directory,
                         const struct node_listing *listing)
{
    if (directory->ops->type != NODE_DIRECTORY)
        return error_errno(&req->error, ENOTDIR);
    const struct node_ops *ops = directory_ops(directory);
    if (!ops->list)
        return true;

    struct cancellable_listing state = {req, listing};
    struct node_listing cancellable = *listing;
    cancellable.visit = show_unless_cancelled;
    cancellable.context = &state;
    if (!ops->list(req, directory, &cancellable))
        return false;
    if (state.cancelled)
        return request_check(req);
    return true;
}

bool node_list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    assert(listing->position >= 0);
    if (list_entries(req, directory, listing))
        return true;
    node_add_error_path(directory, NULL, &req->error);
    return false;
}

bool node_listing_show(const struct node_listing *listing, const struct node_entry *entry)
{
    assert(listing->with_nodes || !entry->node);
    bool more = listing->visit(listing->context, entry);
    node_release(entry->node);
    return more;
}

static bool read_range(struct request *req, struct node *node, struct range range, void *out)
{
    if (!node->ops->read)
        return error_errno(&req->error, EISDIR);
    assert(0 <= range.start && range.start <= range.end && range.end <= node->size);
    if (range.start == range.end)
        return true;
    return node->ops->read(req, node, range, out);
}

bool node_read(struct request *req, struct node *node, struct range range, void *out)
{
    if (read_range(req, node, range, out))
        return true;
    node_add_error_path(node, NULL, &req->error);
    return false;
}

void node_start(struct node *node)
{
    if (node->ops->start)
        node->ops->start(node);
}
