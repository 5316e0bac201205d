/* What to serve, and whom to tell about it. */
#pragma once

#include "core/base/error.h"
#include "fs/lib/gopfs.h"
#include "fs/serve/listener.h"

struct serving {
    gopfs_tree *tree;
    const struct listener *listener;
    /* Called once, with the base URL. If it fails, so does the server. */
    bool (*ready)(void *context, const char *url, struct error *err);
    /* Called from any thread with the cause of a failed request. */
    void (*failed)(void *context, const char *message);
    void *context;
};
