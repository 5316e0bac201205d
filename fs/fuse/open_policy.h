/* How the kernel is to read a file that it opens. Thread-safe, once the flags are set.
 *
 * Decoded pictures are large and read once, so they bypass the page cache: filling it takes three
 * times as long as the copy to the reader. So do the stored bytes of a remote video, since the
 * kernel's readahead would cost requests. Only the answer to an OPEN can say so. But that trip and
 * its RELEASE double the cost of a GOP file, and the kernel can be told to stop asking only for all
 * files and for good. So a mount does that if it is first used for GOP files. */
#pragma once

#include "fs/fuse/inodes.h"

#include <stdatomic.h>

struct open_policy {
    /* What the kernel can do: */
    bool optional;          /* open files without asking */
    bool maps_direct_files; /* mmap a file that bypasses the page cache */

    atomic_bool has_direct; /* a file has been opened directly */
    atomic_int gop_files;
    atomic_int reads; /* that are being served; the caller counts them */
};

enum open_way {
    OPEN_CACHED,
    OPEN_DIRECT,
    OPEN_UNASKED, /* cached, as are all files from now on */
};

/* `cached` is how much of the file the page cache has, as after POSIX_FADV_WILLNEED. */
enum open_way open_policy_choose(struct open_policy *policy, const struct inode *file,
                                 int64_t cached);
/* Whether work on a direct file should begin when it is opened. */
bool open_policy_starts_early(const struct open_policy *policy, const struct inode *file);
/* For `st_blksize`; 0 leaves it to the kernel. */
int open_policy_block_size(const struct open_policy *policy, const struct inode *file);
