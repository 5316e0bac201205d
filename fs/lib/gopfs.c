/* The tree, as gopfs.h shows it. A gopfs_node is a struct node. */
#include "fs/lib/gopfs.h"

#include "core/base/options.h"
#include "core/base/text.h"
#include "core/net/hub.h"
#include "core/storage/storage.h"
#include "fs/lib/call.h"
#include "fs/tree/failures.h"
#include "fs/tree/tree.h"

#include <assert.h>
#include <stdlib.h>

static_assert((int)GOPFS_DIRECTORY == NODE_DIRECTORY && (int)GOPFS_FILE == NODE_FILE &&
                  (int)GOPFS_LINK == NODE_LINK,
              "the types of nodes are passed on as they are");

struct gopfs_tree {
    struct options options;
    struct io *io;
    struct tree *tree;
};

const char *gopfs_version(void)
{
    return GOPFS_VERSION;
}

static bool open_tree(struct request *req, gopfs_tree *tree, const char *source,
                      const char *const *options, struct log_target warnings)
{
    bool is_list = false;
    const char *hidden = NULL;
    const char *latest = "{}";
    for (; options && *options; options++) {
        const char *option = *options;
        if (text_is(option, "list"))
            is_list = true;
        else if (text_take(&option, "hide="))
            hidden = option;
        else if (text_take(&option, "latest="))
            latest = option;
        else if (!options_set(&tree->options, option, &req->error))
            return false;
    }
    if (!*source)
        return error_set(&req->error, EUSAGE, "the name of the source is empty");

    tree->io = io_new(req, &tree->options);
    if (!tree->io)
        return false;
    tree->io->log.target = warnings;
    if (!hub_set_commits(tree->io->hub, latest, &req->error))
        return false;
    request_renew(req, tree->options.timeout);
    tree->tree = tree_open(req, tree->io, is_list ? NULL : source, is_list ? source : NULL, hidden);
    if (!tree->tree)
        return false;
    return tree_set_latest(tree->tree, latest, &req->error);
}

gopfs_tree *gopfs_open(gopfs_request *request, const char *source, const char *const *options,
                       gopfs_warning_fn *warn, void *context)
{
    struct request req = call_begin(request);
    gopfs_tree *tree = allocate(1, sizeof *tree, &req.error);
    if (tree) {
        tree->options = options_default();
        if (open_tree(&req, tree, source, options, (struct log_target){warn, context}))
            return tree;
    }
    gopfs_close(tree);
    call_fail(request, &req.error);
    return NULL;
}

void gopfs_close(gopfs_tree *tree)
{
    if (!tree)
        return;
    tree_free(tree->tree);
    io_free(tree->io);
    options_free(&tree->options);
    free(tree);
}

gopfs_node *gopfs_root(const gopfs_tree *tree)
{
    return (gopfs_node *)tree_root(tree->tree);
}

const char *gopfs_name(const gopfs_tree *tree)
{
    return tree_name(tree->tree);
}

/* Also for a call that would not have to wait, so that a cancellation ends a loop of such calls. */
static bool begin_step(struct request *req, const struct node *node)
{
    request_renew(req, node_io(node)->options.timeout);
    if (request_is_cancelled(req))
        return request_check(req);
    return true;
}

/* Programs probe for names all the time. A name that was meant for us has a cause of its own, such
 * as a frame that is out of range. */
static bool is_probe(const struct gopfs_error *error)
{
    if (error->kind != GOPFS_NO_SUCH_NAME)
        return error->code == ENOTDIR;
    struct error plain;
    error_from_errno(&plain, ENOENT);
    return text_ends_with_nocase(error->message, plain.text);
}

static void note_failure(const gopfs_request *request, const gopfs_node *node, const char *below)
{
    const struct gopfs_error *error = gopfs_error(request);
    if (error->code != ECANCELED && !is_probe(error))
        failures_note((const struct node *)node, below, error->code, error->message);
}

static struct node *find(struct request *req, struct node *directory, const char *path,
                         unsigned flags)
{
    if (!begin_step(req, directory))
        return NULL;
    if (flags & GOPFS_ONE_NAME)
        return node_lookup(req, directory, path);
    return node_resolve(req, directory, path);
}

gopfs_node *gopfs_lookup(gopfs_request *request, gopfs_node *directory, const char *path,
                         unsigned flags)
{
    struct request req = call_begin(request);
    struct node *node = find(&req, (struct node *)directory, path, flags);
    if (!node) {
        call_fail_lookup(request, &req.error);
        note_failure(request, directory, path);
    }
    return (gopfs_node *)node;
}

gopfs_node *gopfs_retain(gopfs_node *node)
{
    return (gopfs_node *)node_retain((struct node *)node);
}

void gopfs_release(gopfs_node *node)
{
    node_release((struct node *)node);
}

void gopfs_stat(const gopfs_node *handle, struct gopfs_stat *out)
{
    const struct node *node = (const struct node *)handle;
    struct node_status status = node_status(node);
    *out = (struct gopfs_stat){.name = node_name(node),
                               .type = (enum gopfs_type)status.type,
                               .changes = status.changes,
                               .size = status.size,
                               .mtime_seconds = status.mtime.tv_sec,
                               .mtime_nanoseconds = status.mtime.tv_nsec,
                               .inode = status.inode,
                               .memory = node_bytes(node),
                               .decoded = status.decoded,
                               .page = status.page,
                               .uncached = node->ops->uncached};
}

struct public_listing {
    struct request *req;
    struct node *directory;
    gopfs_visit_fn *visit;
    void *context;
    int64_t timeout;
};

static bool show_entry(void *context, const struct node_entry *entry)
{
    struct public_listing *listing = context;
    struct gopfs_entry shown = {.name = entry->name,
                                .type = (enum gopfs_type)entry->type,
                                .inode = node_inode_of(listing->directory, entry->name),
                                .next = entry->next,
                                .node = (gopfs_node *)entry->node};
    if (listing->visit(listing->context, &shown) != 0)
        return false;
    listing->req->deadline = max64(listing->req->deadline, clock_coarse() + listing->timeout);
    return true;
}

static bool list(struct request *req, struct public_listing *state, int64_t position,
                 unsigned flags)
{
    if (position < 0)
        return error_set(&req->error, EUSAGE, "a listing has no negative position");
    if (!begin_step(req, state->directory))
        return false;
    struct node_listing listing = {.position = position,
                                   .with_nodes = flags & GOPFS_WITH_NODES,
                                   .visit = show_entry,
                                   .context = state};
    state->timeout = node_io(state->directory)->options.timeout;
    return node_list(req, state->directory, &listing);
}

int gopfs_list(gopfs_request *request, gopfs_node *directory, int64_t position, unsigned flags,
               gopfs_visit_fn *visit, void *context)
{
    struct request req = call_begin(request);
    struct public_listing state = {
        .req = &req, .directory = (struct node *)directory, .visit = visit, .context = context};
    if (list(&req, &state, position, flags))
        return 0;
    call_fail(request, &req.error);
    note_failure(request, directory, NULL);
    return -1;
}

static bool read_part(struct request *req, struct node *node, void *out, size_t size,
                      int64_t offset, struct range *part)
{
    if (offset < 0)
        return error_set(&req->error, EUSAGE, "a file has no negative offset");
    if (!begin_step(req, node))
        return false;
    int64_t end = node_status(node).size;
    part->start = min64(offset, end);
    part->end = size < (uint64_t)(end - part->start) ? part->start + (int64_t)size : end;
    return node_read(req, node, *part, out);
}

int64_t gopfs_read(gopfs_request *request, gopfs_node *node, void *out, size_t size, int64_t offset)
{
    struct request req = call_begin(request);
    struct range part;
    if (read_part(&req, (struct node *)node, out, size, offset, &part))
        return range_length(part);
    call_fail(request, &req.error);
    note_failure(request, node, NULL);
    return -1;
}

void gopfs_prefetch(gopfs_node *node)
{
    node_start((struct node *)node);
}
