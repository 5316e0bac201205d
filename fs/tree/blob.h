/* A `.blob` file's directory: a file or a directory for each row that has a value, and `blob.json`.
 * A value that is a video is also a video's directory, by name only. */
#pragma once

#include "core/pack/blob.h"
#include "fs/tree/names.h"
#include "fs/tree/node.h"

/* No I/O, and the source need not be open. A `type` of all zeros is found by magic. */
struct node *blob_node(struct node_slot slot, struct source *source, struct blob_type type,
                       struct error *err);

/* The name that such a directory lists for a row: "000077.jpg", or "000077" for an array or a map.
 * ENOENT if the row is out of range, NULL or a placeholder; EGONE if the source is. */
bool blob_row_name(struct request *req, struct source *source, struct blob_type type, int64_t row,
                   struct numbered_name *name);

/* Whether it is the directory of a blob file. */
bool node_is_blob(const struct node *node);
/* Opens such a directory's file. Release it with cache_release. */
struct blob *node_blob(struct request *req, struct node *node, struct blob_type *type);
/* If that file's first value is a video, shows the directory of every value, as tree_walk would. A
 * file that can't be read has none, and node_blob tells the cause; but being cancelled or running
 * out of time is a failure. */
bool node_blob_videos(struct request *req, struct node *node, node_visitor *visit, void *context);
