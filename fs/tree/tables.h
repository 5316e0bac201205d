/* Which folders of a tree are Paimon tables. Each table that is found stays until the tree goes, so
 * that its snapshots are the same however often its directory is looked up. Nothing else is
 * remembered: neither a plain folder nor a failure. Thread-safe. */
#pragma once

#include "core/paimon/table.h"

/* Immutable. */
struct table_view {
    struct table *table;
    struct range snapshots;         /* ids */
    const struct table_view *older; /* the table that was found before it */
};

struct tables *tables_new(struct io *io, struct error *err);

/* All of these take NULL for `tables`, which has none and finds none. */

void tables_free(struct tables *tables);

/* These take no I/O, and return NULL if there is none. */
const struct table_view *tables_newest(struct tables *tables);
const struct table_view *tables_known(struct tables *tables, const struct folder *folder);

/* Appends a JSON object that gives, by the name of each table that was found, its latest snapshot.
 */
bool tables_write_latest(struct tables *tables, struct buffer *out, struct error *err);
/* Takes such an object, before any other thread uses the tables. Those that it names then show no
 * later snapshot. */
bool tables_set_latest(struct tables *tables, const char *text, struct error *err);

enum table_search {
    TABLE_LISTED, /* asks a server only if the start of the listing looks like a table's */
    TABLE_ASKED,
};

/* Leaves `*view` NULL for a plain folder. */
bool tables_find(struct request *req, struct tables *tables, struct folder *folder,
                 enum table_search search, const struct table_view **view);
/* The same, but a table that is refused, damaged or incomplete is a plain folder, with a warning.
 */
bool tables_find_or_warn(struct request *req, struct tables *tables, struct folder *folder,
                         enum table_search search, const struct table_view **view);
