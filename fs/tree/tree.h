/* The namespace that a mount shows, without FUSE: what the user's SOURCE turns out to be, and
 * `.gopfs` beside its entries. Thread-safe. This is the one header for the layers above, and brings
 * in those that say what can be done with a node. */
#pragma once

#include "fs/tree/blob.h"
#include "fs/tree/node.h"
#include "fs/tree/video.h"
#include "fs/tree/walk.h"

/* Opens what the user named: `source`, or if that is NULL the list file `list`. A file that is no
 * pack and no video fails here. `mount_point`, unless NULL, is left out of a local directory. */
struct tree *tree_open(struct request *req, struct io *io, const char *source, const char *list,
                       const char *mount_point);
/* Every node must have been released. Takes NULL too. */
void tree_free(struct tree *tree);
/* Borrowed. */
struct node *tree_root(const struct tree *tree);
/* For messages: no secrets. */
const char *tree_name(const struct tree *tree);

/* Takes the text of another tree's `.gopfs/latest.json`, so as to show the same snapshots. Only
 * once, before the tree is used. */
bool tree_set_latest(struct tree *tree, const char *text, struct error *err);

/* Checks the latest snapshot of each table that the tree has met: its manifests, deletion vectors
 * and versions of rows. It warns in the log, and calls `fail`, unless NULL, once for a table with
 * an error. It fails only if the request is cancelled or runs out of time. */
bool tree_verify_tables(struct request *req, struct tree *tree,
                        void (*fail)(void *context, const struct error *failure), void *context);
