/* The directory of a `.blob` file, for the files that define kinds of node. */
#pragma once

#include "core/pack/blob.h"
#include "fs/tree/names.h"
#include "fs/tree/node.h"

/* No I/O, and the source need not be open. A `type` of all zeros is found by magic. */
struct node *blob_node(struct slot slot, struct source *source, struct blob_type type,
                       struct error *err);

/* The name that such a directory lists for a row: "000077.jpg", or "000077" for an array or a map.
 * ENOENT if the row is out of range, NULL or a placeholder; EGONE if the source is. */
bool blob_row_name(struct source *source, struct blob_type type, int64_t row,
                   struct numbered_name *name, struct error *err);
