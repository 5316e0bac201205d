/* Serves a tree through FUSE. One session a process, as it takes over the signals that end one. */
#pragma once

#include "core/base/error.h"
#include "fs/fuse/mounting.h"

/* Checks FUSE's `options`, which are separated by commas. One that is unknown is EINVAL. */
bool session_check_options(const char *options, struct error *err);

/* Mounts and serves, until the mount is removed or SIGTERM, SIGINT or SIGHUP asks for that. Call
 * it on the main thread. */
bool session_run(const struct mounting *mounting, struct error *err);
