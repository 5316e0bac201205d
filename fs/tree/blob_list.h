/* The directory of one row's array or map: a file for each element that isn't NULL. */
#pragma once

#include "core/pack/blob.h"
#include "fs/tree/node.h"

/* No I/O. The slot is in the directory of the blob file, and the row has a value. */
struct node *blob_list_node(struct node_slot slot, int64_t row, struct blob_type type,
                            struct error *err);
