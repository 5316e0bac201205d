#include "fs/tree/walk.h"

#include "core/base/text.h"
#include "fs/tree/blob.h"
#include "fs/tree/video.h"

#include <stdlib.h>

static struct node *follow_name(struct request *req, struct node *from, const char *name)
{
    if (from->ops->type == NODE_DIRECTORY) {
        if (!*name || text_is(name, "."))
            return node_retain(from);
        if (text_is(name, ".."))
            return node_retain(from->parent ? from->parent : from);
    }
    return node_lookup(req, from, name);
}

/* Puts a symlink's target before the rest of the path, if there is any. The tree's own links are
 * relative, and none leads back to itself. */
static char *expand_link(struct request *req, struct node *link, const char *rest)
{
    char *path =
        text_format(&req->error, "%*s%s%s", (int)link->size, "", rest ? "/" : "", rest ? rest : "");
    if (!path)
        return NULL;
    if (!node_read(req, link, (struct range){0, link->size}, path)) {
        free(path);
        return NULL;
    }
    return path;
}

struct node *node_resolve(struct request *req, struct node *from, const char *path)
{
    char *copy = text_copy(path, &req->error);
    if (!copy)
        return NULL;
    struct node *node = node_retain(from);
    for (char *rest = copy; rest;) {
        const char *name = strsep(&rest, "/");
        struct node *next = follow_name(req, node, name);
        if (!next)
            goto fail;
        if (next->ops->type != NODE_LINK) {
            node_release(node);
            node = next;
            continue;
        }
        rest = expand_link(req, next, rest);
        node_release(next);
        if (!rest)
            goto fail;
        free(copy);
        copy = rest;
    }
    free(copy);
    return node;

fail:
    node_release(node);
    free(copy);
    return NULL;
}

struct tree_walker {
    struct request *req;
    struct request step;
    int64_t timeout;
    node_visitor *visit;
    void *context;
    struct node *directory; /* being listed */
    bool with_episodes, failed;
};

static void show(struct tree_walker *walker, struct node *node, const struct error *failure)
{
    walker->failed = !walker->visit(walker->req, walker->context, node, failure);
}

/* A step that was cut short says nothing of its directory. */
static void step_failed(struct tree_walker *walker)
{
    if (request_is_cancelled(&walker->step)) {
        walker->req->error = walker->step.error;
        walker->failed = true;
        return;
    }
    show(walker, walker->directory, &walker->step.error);
}

static bool walk_entry(void *context, const struct node_entry *entry);

static void walk_node(struct tree_walker *walker, struct node *node)
{
    if (node_is_video(node) || node_is_blob(node) || node_is_episode(node))
        show(walker, node, NULL);
    bool has_episodes = walker->with_episodes && node_is_episodes(node);
    if (!node->ops->holds_videos && !has_episodes)
        return;

    struct node_listing listing = {
        .with_nodes = true,
        .visit = walk_entry,
        .context = walker,
        .for_walk = true,
    };
    struct node *outer = walker->directory;
    walker->directory = node;
    request_renew(&walker->step, walker->timeout);
    bool listed = node_list(&walker->step, node, &listing);
    if (!listed && !walker->failed)
        step_failed(walker);
    if (listed && has_episodes && !walker->failed)
        show(walker, node, NULL);
    walker->directory = outer;
}

static bool walk_entry(void *context, const struct node_entry *entry)
{
    struct tree_walker *walker = context;
    if (entry->type != NODE_DIRECTORY)
        return true;
    struct node *node;
    if (entry->node)
        node = node_retain(entry->node);
    else
        node = node_lookup(&walker->step, walker->directory, entry->name);
    if (node)
        walk_node(walker, node);
    else
        step_failed(walker);
    node_release(node);
    request_renew(&walker->step, walker->timeout);
    return !walker->failed;
}

static bool walk(struct request *req, struct node *top, node_visitor *visit, void *context,
                 bool with_episodes)
{
    struct tree_walker walker = {
        .req = req,
        .step = request_child(req),
        .timeout = node_io(top)->options.timeout,
        .visit = visit,
        .context = context,
        .with_episodes = with_episodes,
    };
    walk_node(&walker, top);
    return !walker.failed;
}

bool tree_walk(struct request *req, struct node *top, node_visitor *visit, void *context)
{
    return walk(req, top, visit, context, false);
}

bool tree_walk_with_episodes(struct request *req, struct node *top, node_visitor *visit,
                             void *context)
{
    return walk(req, top, visit, context, true);
}
