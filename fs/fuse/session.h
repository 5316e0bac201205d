/* Serves a tree through FUSE. One session a process, as it takes over the signals that end one. */
#pragma once

#include "fs/tree/tree.h"

/* Checks FUSE's `options`, which are separated by commas. One that is unknown is EINVAL. */
bool session_check_options(const char *options, struct error *err);

struct mounting {
    struct io *io;
    struct tree *tree;
    const char *point; /* an absolute path, or /dev/fd/N for a mount that the caller made */
    const char *options;
    /* Called once, on another thread, when the kernel has made contact. */
    void (*ready)(void *context);
    void *context;
};

/* Mounts and serves, until the mount is removed or SIGTERM, SIGINT or SIGHUP asks for that. Call
 * it on the main thread. */
bool session_run(const struct mounting *mounting, struct error *err);
