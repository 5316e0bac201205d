/* The view of a Paimon table, for the files that define kinds of node. */
#pragma once

#include "core/pack/blob.h"
#include "core/paimon/state.h"
#include "fs/tree/node.h"

/* tables.c: the tables that a tree has met. Each stays until the tree goes, so that its snapshots
 * are the same however often its directory is looked up. */
struct table_view {
    struct table *table;
    struct range snapshots; /* ids */
    const struct table_view *older;
};

struct tables *tables_new(struct error *err);
/* Takes NULL too. */
void tables_free(struct tables *tables);
const struct table_view *tables_newest(struct tables *tables);

enum table_search {
    TABLE_KNOWN,  /* no I/O */
    TABLE_LISTED, /* asks a server only if the start of the listing looks like a table's */
    TABLE_ASKED,
};
/* Leaves `*view` NULL for a plain folder. Below the root, a table that is refused is a plain folder
 * too, with a warning. */
bool tables_find(struct request *req, struct tree *tree, struct folder *folder,
                 enum table_search search, const struct table_view **view);

/* table.c. `directory` holds the table's folder, and tables_find has found it. */
struct node *table_node(struct slot slot, struct folder *folder, struct error *err);
bool table_has_member(const char *name);
struct node *table_lookup(struct request *req, struct node *directory, const char *name);
void table_list(const struct table_view *view, const struct node_listing *listing);

/* table_snapshot.c. Takes over the snapshot, which may be NULL after a failure. */
struct node *snapshot_node(struct slot slot, struct table *table, struct snapshot *snapshot,
                           struct error *err);

/* A column's `rows/` or `files/` at work. */
struct column_view {
    struct table_state *state;
    const struct column *column;
};
/* Release the state with cache_release. */
bool column_view_open(struct request *req, struct node *directory, struct column_view *view);
struct blob_type column_blob_type(const struct column *column);

/* table_files.c and table_rows.c */
extern const struct node_ops table_files_directory, table_rows_directory;
