/* What the kernel's requests are answered with. */
#pragma once

#include "fs/fuse/failed_reads.h"
#include "fs/fuse/inode_eviction.h"
#include "fs/fuse/interrupts.h"
#include "fs/fuse/mounting.h"
#include "fs/fuse/open_policy.h"

struct server {
    const struct mounting *mounting;
    struct fuse_session *session;
    gopfs_request *lifetime; /* the parent of every request */
    struct inodes *inodes;
    struct inode_eviction eviction;
    struct interrupts interrupts;
    struct failed_reads failed_reads;
    uid_t owner;
    gid_t group;
    unsigned max_read;
    struct open_policy opens;
    /* To the reply to INIT: */
    atomic_bool owes_flags;
    bool parallel_lookups;
};

/* All but `init`. Their user data is a server. */
extern const struct fuse_lowlevel_ops server_handlers;
