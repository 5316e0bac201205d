/* Going through the tree without a kernel: along one path, or to every video. */
#include "fs/tree/node.h"

#include "core/base/deadline.h"
#include "core/base/text.h"

#include <stdlib.h>

static struct node *step(struct node *from, const char *name, struct error *err)
{
    if (from->kind->type == NODE_DIRECTORY && (!*name || text_is(name, ".")))
        return node_retain(from);
    if (from->kind->type == NODE_DIRECTORY && text_is(name, ".."))
        return node_retain(from->parent ? from->parent : from);
    return node_lookup(from, name, err);
}

/* Puts a symlink's target before the rest of the path. The tree's own links are relative, and none
 * leads back to itself. */
static char *expand(struct node *link, const char *rest, struct error *err)
{
    char *path =
        text_format(err, "%*s%s%s", (int)link->size, "", rest ? "/" : "", rest ? rest : "");
    if (path && node_read(link, (struct range){0, link->size}, path, err))
        return path;
    free(path);
    return NULL;
}

struct node *tree_resolve(struct tree *tree, const char *path, struct error *err)
{
    char *copy = text_copy(path, err), *rest = copy;
    struct node *node = copy ? node_retain(tree->root) : NULL;
    while (node && rest) {
        struct node *next = step(node, strsep(&rest, "/"), err);
        if (next && next->kind->type == NODE_LINK) {
            rest = expand(next, rest, err);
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
    bool (*visit)(void *context, struct node *node, const struct error *failure, struct error *err);
    void *context;
    struct io *io;
    int64_t callers_deadline;
    struct node *directory; /* being listed */
    struct error *err;
    bool failed;
};

static void renew_deadline(const struct walk *walk)
{
    deadline_set(clock_now() + walk->io->options.timeout);
}

static void show(struct walk *walk, struct node *node, const struct error *failure)
{
    deadline_set(walk->callers_deadline);
    walk->failed = !walk->visit(walk->context, node, failure, walk->err);
}

static bool walk_entry(void *context, const struct entry *entry);

static void walk_node(struct walk *walk, struct node *node)
{
    if (node->kind == &video_directory || node_is_blob(node))
        show(walk, node, NULL);
    if (!node->kind->holds_videos)
        return;
    struct node *outer = walk->directory;
    struct error failure;
    walk->directory = node;
    renew_deadline(walk);
    if (!node_list(node, &(struct listing){0, true, walk_entry, walk, .for_walk = true},
                   &failure) &&
        !walk->failed)
        show(walk, node, &failure);
    walk->directory = outer;
}

static bool walk_entry(void *context, const struct entry *entry)
{
    struct walk *walk = context;
    if (entry->type != NODE_DIRECTORY)
        return true;
    struct error failure;
    struct node *node = entry->node ? node_retain(entry->node)
                                    : node_lookup(walk->directory, entry->name, &failure);
    if (node)
        walk_node(walk, node);
    else
        show(walk, walk->directory, &failure);
    node_release(node);
    renew_deadline(walk);
    return !walk->failed;
}

bool tree_walk(struct node *top,
               bool (*visit)(void *context, struct node *node, const struct error *failure,
                             struct error *err),
               void *context, struct error *err)
{
    struct walk walk = {visit, context, top->tree->io, deadline_get(), .err = err};
    walk_node(&walk, top);
    deadline_set(walk.callers_deadline);
    return !walk.failed;
}
