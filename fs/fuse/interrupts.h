/* Cancels the requests of readers that were killed, or got Ctrl-C.
 *
 * The kernel's INTERRUPT can't decide that. It comes for any signal, such as a profiler's timer or
 * SIGCHLD, whose receiver expects no EINTR from a file. It comes once, so not for a SIGKILL that
 * follows those, and never for readahead. So a thread looks at the pending signals of each reader
 * that has waited a while, and goes by INTERRUPT only for a reader that it cannot see. */
#pragma once

#include "core/base/request.h"
#include "fs/fuse/libfuse.h"
#include "fs/lib/gopfs.h"

/* A request of the kernel's that is being answered. */
struct interruptible {
    fuse_req_t from;
    gopfs_request *request;
    uint64_t file; /* for a READ, the number that `stat` gives as the inode; else 0 */

    /* The watcher's own: */
    bool interrupted;
    pid_t reader;
    int64_t serial, check_at;
    TAILQ_ENTRY(interruptible) link;
};

/* All zeros is not running. */
struct interrupts {
    struct request lifetime;
    pthread_t thread;
    pthread_mutex_t lock;
    struct condition begun;
    TAILQ_HEAD(, interruptible) calls; /* by `check_at` */
    int64_t serial;
    bool running;
};

bool interrupts_start(struct interrupts *interrupts, struct error *err);
void interrupts_stop(struct interrupts *interrupts);

/* Set the first three members, and zero the rest. These two are thread-safe. */
void interrupts_watch(struct interrupts *interrupts, struct interruptible *call);
/* Call it before the reply. Returns whether the request was cancelled for its reader. */
bool interrupts_unwatch(struct interrupts *interrupts, struct interruptible *call);
