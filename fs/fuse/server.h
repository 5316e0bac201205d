/* What the files of the adapter share. */
#pragma once

#define FUSE_USE_VERSION 312

#include "fs/fuse/failed_reads.h"
#include "fs/fuse/inodes.h"
#include "fs/fuse/session.h"

#include <fuse_lowlevel.h>
#include <signal.h>

struct keeper {
    pthread_t thread, main_thread;
    sigset_t signals;
    atomic_bool woken, loop_ended;
    bool cannot_prune;
};

struct server {
    const struct mounting *mounting;
    struct io *io;
    struct request lifetime;
    struct fuse_session *session;
    struct inodes *inodes;
    struct keeper keeper;
    struct failed_reads repeats;
    uid_t owner;
    gid_t group;
    unsigned max_read;
    bool needs_no_open;
    atomic_bool owes_parallel_lookups; /* to the reply to INIT */
};

/* requests.c: all but `init`. */
extern const struct fuse_lowlevel_ops request_handlers;

/* keeper.c: a thread that ends the loop at a signal, and keeps the inodes within their limit. */
/* Call this before mounting, so that no signal can leave a dead mount. */
void keeper_hold_signals(struct keeper *keeper);
bool keeper_start(struct server *server, struct error *err);
/* Call this after adding inodes. */
void keeper_check(struct server *server);
/* Call this once the loop has ended. */
void keeper_stop(struct keeper *keeper);
