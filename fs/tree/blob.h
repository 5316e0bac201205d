/* The directory of a `.blob` file, for the files that define kinds of node. */
#pragma once

#include "core/io/read.h"
#include "core/pack/blob.h"
#include "fs/tree/names.h"
#include "fs/tree/node.h"

/* No I/O, and the source need not be open. A `type` of all zeros is found by magic. */
struct node *blob_node(struct slot slot, struct source *source, struct blob_type type,
                       struct error *err);

/* The name that such a directory lists for a row: "000077.jpg", or "000077" for an array or a map.
 * ENOENT if the row is out of range, NULL or a placeholder; EGONE if the source is. */
bool blob_row_name(struct request *req, struct source *source, struct blob_type type, int64_t row,
                   struct numbered_name *name);

/* A file that is the `bytes` of a source, fetched by `plan`. */
struct stored_value {
    struct fetch_plan plan;
    struct range bytes;
    bool is_entry; /* the plan's unit is an entry that holds nothing else */
};
struct node *value_node(struct slot slot, const struct stored_value *value, struct error *err);

/* blob_list.c: the directory of a row's array or map, in that of its file. */
struct node *blob_list_node(struct slot slot, int64_t row, struct blob_type type,
                            struct error *err);
