/* The nodes that the kernel knows, each until it has forgotten it. A name keeps its inode for that
 * long, and so its version of the source and its pages in the kernel's cache. Thread-safe. */
#pragma once

#include "core/base/error.h"
#include "core/base/hash_table.h"
#include "fs/lib/gopfs.h"

#include <sys/queue.h>

struct inode {
    /* These are for users, and never change. */
    gopfs_node *node;
    const char *name;
    struct inode_key {
        struct inode *parent; /* NULL at the root */
        uint64_t name_hash;
    } key;
    uint32_t bytes;

    uint32_t children;
    uint64_t references; /* the kernel's lookups, and one for each child */
    UT_hash_handle hh;
    TAILQ_ENTRY(inode) leaf_link, paged_link;
    bool is_directory, findable, paged;
    uint32_t page_bytes; /* that the kernel was given of decoded pictures, up to the limit */
};

/* `limit` is in bytes of nodes. */
struct inodes *inodes_new(gopfs_node *root, int64_t limit, struct error *err);
/* Takes NULL too. */
void inodes_free(struct inodes *inodes);

struct inode *inodes_get(struct inodes *inodes, uint64_t id);
uint64_t inodes_id(const struct inodes *inodes, const struct inode *inode);

/* These return a reference, or NULL. inodes_add prefers an inode that the name already has, and
 * otherwise retains the node; it fails for want of memory. A node that changes is never found
 * again. */
struct inode *inodes_find(struct inodes *inodes, struct inode *parent, const char *name);
struct inode *inodes_add(struct inodes *inodes, struct inode *parent, gopfs_node *node);
void inodes_forget(struct inodes *inodes, struct inode *inode, uint64_t references);

/* The bytes that should go: 0 up to the limit, and then enough to get well below it. */
int64_t inodes_excess(struct inodes *inodes);
/* Returns references to up to `most` of the oldest inodes without children, which then count as
 * the newest. They are files, unless directories fill half the limit. */
size_t inodes_take_oldest(struct inodes *inodes, struct inode **out, size_t most);

/* Notes that the kernel's cache has gained decoded pictures of a file. */
void inodes_note_pages(struct inodes *inodes, struct inode *inode, int64_t bytes);
/* What it has gained of that file, and is likely to hold still. */
int64_t inodes_page_bytes(struct inodes *inodes, const struct inode *inode);
/* Whether it has too many. */
bool inodes_have_stale_pages(struct inodes *inodes);
/* Returns references to up to `most` of the files whose pages should go, which then count as gone.
 * The file that was read last stays, whatever its size. */
size_t inodes_take_paged(struct inodes *inodes, struct inode **out, size_t most);
