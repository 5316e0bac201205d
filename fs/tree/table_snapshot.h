/* One snapshot or tag of a table: `snapshot.json`, and a directory for each video or blob column.
 * A column's `files/` has its packs or blob files, in the order of rows. Its `rows/` tells where
 * each row id's value lies, as JSON or as a symlink into `files/`. */
#pragma once

#include "core/paimon/table.h"
#include "fs/tree/node.h"

/* No I/O. Takes over the snapshot, even if it fails. The table outlives the node. */
struct node *snapshot_node(struct node_slot slot, struct table *table, struct snapshot *snapshot,
                           struct error *err);
