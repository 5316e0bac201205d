/* Going through a tree without a kernel: along one path, or to every video. */
#pragma once

#include "fs/tree/episode.h"
#include "fs/tree/node.h"

/* Follows a path and its symlinks, and returns a reference. A leading slash means nothing, and ".."
 * at the root is the root. */
struct node *node_resolve(struct request *req, struct node *from, const char *path);

/* Shows the directory of every video and blob file at or below `top`, in the order of listings, and
 * opens none. A pack or folder that can't be read is shown with its failure, and the walk goes on.
 * Each step of the walk has `timeout=` to itself, and a cancellation fails the walk.
 * `visit` runs under the caller's deadline. */
bool tree_walk(struct request *req, struct node *top, node_visitor *visit, void *context);
/* The same, and shows each dataset's `episodes/` and the directories in it too. It enters none of
 * those, so no frame is met twice. */
bool tree_walk_with_episodes(struct request *req, struct node *top, node_visitor *visit,
                             void *context);
