/* For the commands that read the tree without a mount. */
#pragma once

#include "fs/cli/cli.h"
#include "fs/tree/tree.h"

/* Opens the call's SOURCE, finds `path` in it, and gives that to `use`. Returns the exit status. */
int browse(struct call *call, const char *path,
           bool (*use)(struct request *req, const struct call *call, struct node *node));
