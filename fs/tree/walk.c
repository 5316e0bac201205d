/* Going through the tree without a kernel: along one path, or to every video. */
#include "fs/tree/node.h"

#include "core/base/request.h"
#include "core/base/text.h"

#include <stdlib.h>

static struct node *step(struct request *req, struct node *from, const char *name)
{
    if (from->kind->type == NODE_DIRECTORY && (!*name || text_is(name, ".")))
        return node_retain(from);
    if (from->kind->type == NODE_DIRECTORY && text_is(name, ".."))
        return node_retain(from->parent ? from->parent : from);
    return node_lookup(req, from, name);
}

/* Puts a symlink's target before the rest of the path. The tree's own links are relative, and none
 * leads back to itself. */
static char *expand(struct request *req, struct node *link, const char *rest)
{
    char *path =
        text_format(&req->error, "%*s%s%s", (int)link->size, "", rest ? "/" : "", rest ? rest : "");
    if (path && node_read(req, link, (struct range){0, link->size}, path))
        return path;
    free(path);
    return NULL;
}

struct node *node_resolve(struct request *req, struct node *from, const char *path)
{
    char *copy = text_copy(path, &req->error), *rest = copy;
    struct node *node = copy ? node_retain(from) : NULL;
    while (node && rest) {
        struct node *next = step(req, node, strsep(&rest, "/"));
        if (next && next->kind->type == NODE_LINK) {
            rest = expand(req, next, rest);
            free(copy);
            copy = rest;
            node_release(next);
            next = copy ? node_retain(node) : NULL;
        }
        node_release(node);
        node = next;
    }
    free(copy);
    return node;
}

struct walk {
    bool (*visit)(struct request *req, void *context, struct node *node,
                  const struct error *failure);
    void *context;
    struct io *io;
    struct node *directory; /* being listed */
    struct request *req;
    struct request step;
    bool failed;
};

static void renew_deadline(struct walk *walk)
{
    request_renew(&walk->step, walk->io->options.timeout);
}

static void show(struct walk *walk, struct node *node, const struct error *failure)
{
    walk->failed = !walk->visit(walk->req, walk->context, node, failure);
}

static bool walk_entry(void *context, const struct node_entry *entry);

static void walk_node(struct walk *walk, struct node *node)
{
    if (node->kind == &video_directory || node_is_blob(node))
        show(walk, node, NULL);
    if (!node->kind->holds_videos)
        return;
    struct node *outer = walk->directory;
    walk->directory = node;
    renew_deadline(walk);
    if (!node_list(&walk->step, node,
                   &(struct node_listing){0, true, walk_entry, walk, .for_walk = true}) &&
        !walk->failed)
        show(walk, node, &walk->step.error);
    walk->directory = outer;
}

static bool walk_entry(void *context, const struct node_entry *entry)
{
    struct walk *walk = context;
    if (entry->type != NODE_DIRECTORY)
        return true;
    struct node *node = entry->node ? node_retain(entry->node)
                                    : node_lookup(&walk->step, walk->directory, entry->name);
    if (node)
        walk_node(walk, node);
    else
        show(walk, walk->directory, &walk->step.error);
    node_release(node);
    renew_deadline(walk);
    return !walk->failed;
}

bool tree_walk(struct request *req, struct node *top,
               bool (*visit)(struct request *req, void *context, struct node *node,
                             const struct error *failure),
               void *context)
{
    struct walk walk = {visit, context, top->tree->io, .req = req, .step = request_child(req)};
    walk_node(&walk, top);
    return !walk.failed;
}
