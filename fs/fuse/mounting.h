/* What to mount, and whom to tell about it. */
#pragma once

#include "fs/lib/gopfs.h"

struct mounting {
    gopfs_tree *tree;
    int64_t cache_limit; /* of the tree, in bytes */
    const char *point;   /* an absolute path, or /dev/fd/N for a mount that the caller made */
    const char *options;
    /* Called once, on another thread, when the kernel has made contact. */
    void (*ready)(void *context);
    /* Called from any thread with the cause of a failed request. */
    void (*failed)(void *context, const char *message);
    void *context;
};
