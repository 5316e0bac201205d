/* For the files that define kinds of node. A kind's errors name neither source nor path. */
#pragma once

#include "fs/tree/tree.h"

struct tree {
    struct io *io;
    struct decoder_pool *decoders;
    struct heat *heat;
    struct tables *tables; /* NULL in the tree of a list */
    struct node *root;
    _Atomic int64_t nodes, node_bytes;
};

struct node_ops {
    enum node_type type;
    bool changes;      /* see struct node_status */
    bool holds_videos; /* tree_walk looks inside */
    /* A directory has these; without `list` it is "by name only". */
    struct node *(*lookup)(struct request *req, struct node *directory, const char *name);
    bool (*list)(struct request *req, struct node *directory, const struct node_listing *listing);
    /* A file or a symlink has this. */
    bool (*read)(struct request *req, struct node *node, struct range range, void *out);
    /* Optional. Releases what the node's data holds. */
    void (*clear)(struct node *node);
};

/* Immutable once its maker has returned it. */
struct node {
    const struct node_ops *kind;
    struct tree *tree;
    struct node *parent;
    struct source *source; /* optional and owned, as is `folder` */
    struct folder *folder;
    const char *name;
    uint64_t inode;
    int64_t size;
    atomic_uint references;
    uint32_t bytes;
    int64_t data[]; /* the kind's own; see node_data */
};

/* Where a new node goes. The root has no parent. */
struct slot {
    struct tree *tree;
    struct node *parent;
    const char *name;
};

static inline struct slot slot_in(struct node *directory, const char *name)
{
    return (struct slot){directory->tree, directory, name};
}

struct node_parts {
    const struct node_ops *kind;
    int64_t size;
    struct source *source; /* retained, as is `folder` */
    struct folder *folder;
    const void *data; /* copied */
    size_t data_size;
};

struct node *node_new(struct slot slot, const struct node_parts *parts, struct error *err);

static inline void *node_data(struct node *node)
{
    return node->data;
}

/* Sets a plain ENOENT. */
struct node *node_absent(struct error *err);
/* Turns the ENOENT of a source into EGONE, and returns false. */
bool source_failed(struct error *err);

/* Shows an entry, and releases its node. */
bool listing_show(const struct node_listing *listing, const struct node_entry *entry);

/* An entry that every directory of a kind has. A table of them ends with a zeroed one. */
struct member {
    const char *name;
    const struct node_ops *directory; /* or, for a file: */
    struct node *(*make)(struct request *req, struct slot slot);
};

struct node *members_lookup(struct request *req, const struct member *members,
                            struct node *directory, const char *name);
/* The first member has the position `first`. */
void members_list(const struct member *members, int64_t first, const struct node_listing *listing);

/* files.c: a few bytes that the node holds, or a stretch of a source. */
extern const struct node_ops text_file, changing_text_file, text_link;
struct node *text_node(struct slot slot, const struct node_ops *kind, const char *text,
                       struct error *err);
/* Takes over `value`, which may be NULL for want of memory. */
struct node *json_node(struct slot slot, json_t *value, struct error *err);
struct node *region_node(struct slot slot, const struct region *region, struct error *err);

/* video.c. A `number` of -1 means all of the source, which need not be open. */
extern const struct node_ops video_directory;
struct node *video_node(struct slot slot, const struct video_location *place, struct error *err);
/* These take a video's directory or a node below it. */
bool place_of(struct request *req, struct node *node, struct video_location *place);
struct video *video_of(struct request *req, struct node *node);

/* cuts.c */
extern const struct node_ops gops_directory, clips_directory;

/* frames.c */
struct image;
extern const struct node_ops frames_directory;
struct node *image_node(struct request *req, struct slot slot, struct video *video,
                        const struct image *image);

/* pack.c. The source need not be open. */
struct node *pack_node(struct slot slot, struct source *source, struct error *err);
/* Takes a pack's directory. */
struct pack *pack_of(struct request *req, struct node *node);

/* rows.c */
extern const struct node_ops rows_directory;

/* folder.c */
struct node *folder_node(struct slot slot, struct folder *folder, struct error *err);

/* about.c: `.gopfs` */
extern const struct node_ops about_directory;
