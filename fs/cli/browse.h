/* For the commands that use the tree. */
#pragma once

#include "fs/cli/cli.h"

/* Opens the call's SOURCE, leaving out the directory `hidden` unless that is NULL. Returns NULL
 * after a failure that it has reported. */
gopfs_tree *browse_open(struct call *call, const char *hidden);

/* Opens it, finds `path` in it, and gives that to `use`. Both return the exit status. */
int browse(struct call *call, const char *path, int (*use)(struct call *call, gopfs_node *node));
