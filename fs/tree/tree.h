/* The namespace that a mount shows, without FUSE. A node is small and counted by reference. It
 * holds its parent and perhaps a source or a folder, but nothing of the cache except a table's
 * snapshot file, so any number of nodes leave the cache free to evict. Thread-safe. Errors name the
 * source and the path in it. */
#pragma once

#include "core/pack/blob.h"
#include "core/video/video.h"

struct node;

/* The ENOENT of a source that ought to be there, as opposed to that of a name that means nothing.
 */
enum { EGONE = ENOLINK };

/* Opens what the user named: `source`, or if that is NULL the list file `list`. A file that is no
 * pack and no video fails here. `mount_point`, unless NULL, is left out of a local directory. */
struct tree *tree_open(struct request *req, struct io *io, const char *source, const char *list,
                       const char *mount_point);
/* Every node must have been released. Takes NULL too. */
void tree_free(struct tree *tree);
/* Borrowed. */
struct node *tree_root(const struct tree *tree);
/* For messages: no secrets. */
const char *tree_name(const struct tree *tree);
/* RETIRED: use node_resolve */
#define tree_resolve(req, tree, path) node_resolve(req, tree_root(tree), path)

enum node_type { NODE_DIRECTORY, NODE_FILE, NODE_LINK };

struct node_status {
    enum node_type type;
    int64_t size;
    struct timespec mtime;
    uint64_t inode; /* a hash of the path, so the same in every mount */
    bool changes;   /* the next lookup of this name may find other bytes */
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

/* Returns a new node. ENOENT if there is no such entry. */
struct node *node_lookup(struct request *req, struct node *directory, const char *name);
/* Follows a path and its symlinks, and returns a reference. A leading slash means nothing, and ".."
 * at the root is the root. */
struct node *node_resolve(struct request *req, struct node *from, const char *path);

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

bool node_list(struct request *req, struct node *directory, const struct node_listing *listing);

/* All of `range`, which lies inside its size, of a file or of a symlink's target. */
bool node_read(struct request *req, struct node *node, struct range range, void *out);

/* Shows the directory of every video and blob file at or below `top`, in the order of listings, and
 * opens none. A pack or folder that can't be read is shown with its `failure`, which is otherwise
 * NULL, and the walk goes on. `visit` may retain the node for another thread, and ends the walk by
 * failing. Each step of the walk has `timeout=` to itself; `visit` runs under the caller's
 * deadline. */
bool tree_walk(struct request *req, struct node *top,
               bool (*visit)(struct request *req, void *context, struct node *node,
                             const struct error *failure),
               void *context);

/* Checks the latest snapshot of each table that the tree has met: its manifests, deletion vectors
 * and versions of rows. It warns in the log, and calls `fail`, unless NULL, once for a table with
 * an error. It fails only if the request is cancelled or runs out of time. */
bool tree_verify_tables(struct request *req, struct tree *tree,
                        void (*fail)(void *context, const struct error *failure), void *context);
/* RETIRED: use tree_verify_tables */
#define tree_check_tables(tree, fail, context) \
    tree_verify_tables(&(struct request){.deadline = NO_DEADLINE}, tree, fail, context)

/* Where the video of such a directory lies, which may take opening its source. The place is valid
 * while the node is held. */
bool node_video(struct request *req, struct node *node, struct video_location *place);

/* Whether it is the directory of a blob file. */
bool node_is_blob(const struct node *node);
/* Opens such a directory's file. Release it with cache_release. */
struct blob *node_blob(struct request *req, struct node *node, struct blob_type *type);
/* If that file's first value is a video, shows the directory of every value, as tree_walk would. */
bool node_blob_videos(struct request *req, struct node *node,
                      bool (*visit)(struct request *req, void *context, struct node *node,
                                    const struct error *failure),
                      void *context);

/* RETIRED: use struct node_listing and struct node_entry */
#define listing node_listing
#define entry node_entry
