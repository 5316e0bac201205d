/* A file, directory or symlink of a tree. A node is small and counted by reference. It holds its
 * parent and perhaps a source or a folder, but nothing of the cache except a table's snapshot file,
 * so any number of nodes leave the cache free to evict. Thread-safe. Errors name the source and the
 * path in it. */
#pragma once

#include "core/base/buffer.h"
#include "core/io/source.h"

struct folder;
struct node;

/* The ENOENT of a source that ought to be there, unlike that of a name that means nothing. */
enum { EGONE = ENOLINK };
/* The ENOENT of a name that was meant to exist, and whose message says what is wrong with it. */
enum { EMISNAMED = ENOTNAM };

enum node_type { NODE_DIRECTORY, NODE_FILE, NODE_LINK };

struct node_status {
    enum node_type type;
    int64_t size;
    struct timespec mtime;
    uint64_t inode; /* a hash of the path, so the same in every mount */
    bool changes;   /* the next lookup of this name may find other bytes */
    bool decoded;   /* its bytes are decoded pictures: large, and seldom read twice */
    bool page;      /* one of our HTML pages, or a script or style of theirs: it may run */
};

struct node *node_retain(struct node *node);
/* Takes NULL too. */
void node_release(struct node *node);

/* These take no I/O. The root's name is empty and its parent NULL. */
struct node_status node_status(const struct node *node);
const char *node_name(const struct node *node);
struct node *node_parent(const struct node *node);
struct io *node_io(const struct node *node);
/* What it is charged to the memory budget. */
int64_t node_bytes(const struct node *node);
/* The path from the root, without a leading slash; "." for the root. The caller frees it. */
char *node_path(const struct node *node, struct error *err);
/* The inode that a directory's entry of this name has. */
uint64_t node_inode_of(const struct node *directory, const char *name);
/* The same for a path of names. */
uint64_t node_inode_below(const struct node *directory, const char *path);

/* Returns a new node. ENOENT if there is no such entry. */
struct node *node_lookup(struct request *req, struct node *directory, const char *name);

struct node_entry {
    const char *name;
    enum node_type type;
    int64_t next;      /* the `position` of the entry after it */
    struct node *node; /* borrowed; only with `with_nodes`, and if making it took no I/O */
};

struct node_listing {
    int64_t position; /* 0: from the first entry */
    bool with_nodes;
    bool (*visit)(void *context, const struct node_entry *entry); /* false ends the listing */
    void *context;
    bool for_walk; /* of a table's snapshots, only the latest */
};

/* Succeeds only if it has shown every entry, or `visit` has ended it. */
bool node_list(struct request *req, struct node *directory, const struct node_listing *listing);

/* All of `range`, which lies inside its size, of a file or of a symlink's target. */
bool node_read(struct request *req, struct node *node, struct range range, void *out);
/* Says that a file will soon be read from its start. It never waits. */
void node_start(struct node *node);

/* Is shown a directory by a walk, with the `failure` to read it or else NULL. It may retain the
 * node for another thread, and ends the walk by failing. */
typedef bool node_visitor(struct request *req, void *context, struct node *node,
                          const struct error *failure);

/* The rest is for the files of fs/tree, each of which defines some kinds of node. */

/* A kind of node. Its errors name neither source nor path: the functions above add those. */
struct node_ops {
    enum node_type type;
    bool changes; /* see struct node_status, also for the next two */
    bool decoded;
    bool page;
    bool uncached;     /* a read costs requests, so nobody above should read ahead of it */
    bool long_names;   /* `lookup` takes names of any length */
    bool holds_videos; /* tree_walk looks inside */
    /* A directory has these; without `list` it is "by name only". `name` is one path component. */
    struct node *(*lookup)(struct request *req, struct node *directory, const char *name);
    bool (*list)(struct request *req, struct node *directory, const struct node_listing *listing);
    /* A file or a symlink has this. `range` isn't empty. */
    bool (*read)(struct request *req, struct node *node, struct range range, void *out);
    /* Optional; see node_start. */
    void (*start)(struct node *node);
    /* Optional, for a node that has a source: what errors call it, in place of the source's name.
     */
    void (*describe)(const struct node *node, struct buffer *out);
    /* Optional. Releases what the node's data holds. */
    void (*free)(struct node *node);
};

/* What the nodes of one tree share. It outlives them. */
struct node_context {
    struct io *io;
    struct decoder_pool *decoders;
    struct heat *heat;
    struct failures *failures;
    struct pins *pins;
    struct tables *tables; /* NULL in the tree of a list */
    /* Looks up and lists in the root, whatever its kind, and passes on to that kind. */
    const struct node_ops *root_ops;
    /* Optional. Looks up the names that every directory has unless its kind has them. It is called
     * with the kind's error, and leaves that alone for any other name. */
    struct node *(*lookup_missing)(struct request *req, struct node *directory, const char *name);
    _Atomic int64_t nodes, node_bytes;
};

/* Immutable once its maker has returned it. */
struct node {
    const struct node_ops *ops;
    struct node_context *context;
    struct node *parent;
    struct source *source; /* optional and owned, as is `folder`; the root has one of the two */
    struct folder *folder;
    const char *name;
    uint64_t inode;
    int64_t size;
    atomic_uint references;
    uint32_t bytes;
    int64_t data[]; /* the kind's own; see node_data */
};

/* Where a new node goes. The root has no parent. */
struct node_slot {
    struct node_context *context;
    struct node *parent;
    const char *name;
};

static inline struct node_slot node_slot_in(struct node *directory, const char *name)
{
    return (struct node_slot){directory->context, directory, name};
}

struct node_parts {
    const struct node_ops *ops;
    int64_t size;
    struct source *source; /* retained, as is `folder` */
    struct folder *folder;
    const void *data; /* copied */
    size_t data_size;
};

/* A digest of the path that a node there has. In one tree, the same path has the same bytes. */
bool node_slot_id(struct node_slot slot, struct digest *id, struct error *err);

struct node *node_new(struct node_slot slot, const struct node_parts *parts, struct error *err);

static inline void *node_data(const struct node *node)
{
    return (void *)node->data;
}

/* node_lookup without the context's `lookup_missing`. Its errors name neither source nor path. */
struct node *node_lookup_own(struct request *req, struct node *directory, const char *name);

/* Whether a lookup failed only because there is no such name. */
static inline bool node_is_missing(const struct error *err)
{
    return err->code == ENOENT || err->code == EMISNAMED;
}

/* Shows an entry, and releases its node. False ends the listing, which is no failure. */
bool node_listing_show(const struct node_listing *listing, const struct node_entry *entry);

/* Sets a plain ENOENT, and returns NULL. */
struct node *node_absent(struct error *err);

/* Turns the ENOENT of a source into EGONE, and returns false. */
static inline bool node_source_failed(struct error *err)
{
    if (err->code == ENOENT)
        err->code = EGONE;
    return false;
}

/* Names the nearest source or folder, and the path from there to `node` and on to `name`, unless
 * that is NULL. */
void node_add_error_path(const struct node *node, const char *name, struct error *err);
