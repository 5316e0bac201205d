/* A thread that keeps the inodes, and the pages of decoded pictures, within their limits, by asking
 * the kernel to forget some files. */
#pragma once

#include "core/base/request.h"
#include "fs/fuse/inodes.h"
#include "fs/fuse/libfuse.h"

/* All zeros is not running. */
struct inode_eviction {
    struct inodes *inodes;
    struct fuse_session *session;
    struct request lifetime;
    pthread_t thread;
    pthread_mutex_t lock;
    struct condition crowded;
    atomic_bool idle;
    bool running, cannot_prune;
};

bool inode_eviction_start(struct inode_eviction *eviction, struct inodes *inodes,
                          struct fuse_session *session, struct error *err);
/* Call it after adding inodes or pages. Thread-safe. */
void inode_eviction_check(struct inode_eviction *eviction);
/* Call it before the session's loop is told to end: the kernel may need answers to let it go. */
void inode_eviction_stop(struct inode_eviction *eviction);
