/* Files and symlinks that need no video: a few bytes that the node holds, or stored bytes. None of
 * these functions takes I/O. */
#pragma once

#include "core/base/json.h"
#include "core/pack/blob.h"
#include "fs/tree/node.h"

/* These copy their text. */
struct node *text_node(struct node_slot slot, struct cursor text, struct error *err);
/* For a text that the next lookup makes anew. */
struct node *changing_text_node(struct node_slot slot, struct cursor text, struct error *err);
/* For a file of our HTML pages. */
struct node *page_text_node(struct node_slot slot, struct cursor text, bool changes,
                            struct error *err);
/* `target` is relative. */
struct node *link_node(struct node_slot slot, const char *target, struct error *err);

/* Takes over `value`, which may be NULL for want of memory. */
struct node *json_node(struct node_slot slot, json_t *value, struct error *err);

/* The region's source is open. */
struct node *region_node(struct node_slot slot, const struct region *region, struct error *err);

/* A value or an element of a blob file, whose source is the nearest above the node. */
struct stored_value {
    struct blob_plan plan;
    struct range bytes;
    bool is_entry; /* the plan's unit is an entry that holds nothing else */
};
struct node *value_node(struct node_slot slot, const struct stored_value *value, struct error *err);
