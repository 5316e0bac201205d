/* Cancels the requests of clients that have left. A connection's own thread can't notice that, as
 * it is waiting in the library. Thread-safe; all zeros is ready. */
#pragma once

#include "core/base/thread.h"
#include "fs/lib/gopfs.h"

struct hangup_watch {
    int socket;
    gopfs_request *request;
    int64_t since;
    LIST_ENTRY(hangup_watch) link;
};

struct hangups {
    pthread_mutex_t lock;
    LIST_HEAD(, hangup_watch) watches;
};

/* The socket stays open from one to the other. */
void hangups_watch(struct hangups *hangups, struct hangup_watch *watch);
void hangups_unwatch(struct hangups *hangups, struct hangup_watch *watch);

/* Call it several times a second. It never waits. */
void hangups_check(struct hangups *hangups);
