/* Being a long-lived process: the background, systemd, and the allocator. */
#pragma once

#include "fs/cli/logger.h"

#include <stdint.h>

struct daemon {
    struct logger *logger;
    int to_parent; /* -1 in the foreground */
    bool is_ready;
};

/* Forks, so call it before any thread or connection exists. It returns true in the child. In the
 * parent it returns false with `*status` set, once the child is ready or has ended. Until then the
 * child writes to the caller's stderr, and ends at the caller's Ctrl-C. */
bool daemon_fork(struct daemon *daemon, int *status);

/* Tells whoever waits. In the background it first lets go of the caller's streams, terminal and
 * working directory, and moves a log from stderr to syslog. */
void daemon_ready(struct daemon *daemon);

/* Suits malloc to many threads that share `memory` bytes. */
void daemon_tune_allocator(int64_t memory);
