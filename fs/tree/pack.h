/* A `.video` pack's directory: one for each video, `pack.json`, and `rows/`, which tells which
 * frame each row is as JSON, and has the files of rows.h. */
#pragma once

#include "core/pack/pack.h"
#include "fs/tree/rows.h"

/* No I/O, and the source need not be open. */
struct node *pack_node(struct node_slot slot, struct source *source, struct error *err);

/* For a row that has a frame. `source` is any handle on the pack's bytes, and is retained. */
void pack_row_frames(const struct pack *pack, struct source *source, int64_t row,
                     struct row_frames *out);
