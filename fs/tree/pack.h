/* A `.video` pack's directory: one for each video, `pack.json`, and `rows/`, which tells which
 * frame each row is, as JSON or as a symlink to the frame. */
#pragma once

#include "fs/tree/node.h"

/* No I/O, and the source need not be open. */
struct node *pack_node(struct node_slot slot, struct source *source, struct error *err);
