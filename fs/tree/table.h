/* A Paimon table's directory: `snapshots/`, `tags/` and `latest`. Its folder is one in which
 * tables_find has found a table. */
#pragma once

#include "fs/tree/node.h"
#include "fs/tree/tables.h"

/* Shows the table alone, without the folder's own names. No I/O. */
struct node *table_node(struct node_slot slot, struct folder *folder, struct error *err);

/* For the directory of a folder that turns out to be a table. */
bool table_has_member(const char *name);
struct node *table_lookup(struct request *req, struct node *directory, const char *name);
void table_list(const struct table_view *view, const struct node_listing *listing);
