/* What every step of compaction starts from. */
#pragma once

#include "core/paimon/state.h"

/* A table as it was at one moment. Immutable, so threads may share it. */
struct compact_view {
    struct table *table;
    struct table_state *state; /* of the last snapshot; NULL if there is none */
    struct schema *schema;     /* the newest, which may be newer than that */
};

/* Borrows the table. Close the view after a failure too. */
bool compact_view_open(struct request *req, struct compact_view *view, struct table *table);
void compact_view_close(struct compact_view *view);

/* Of plans and results. */
enum { COMPACT_VERSION = 1 };

/* Fails unless a plan or a result is of the version that we write. */
bool compact_check_version(const json_t *document, struct error *err);

/* For one step that has to be seen through after a cancellation. It has a deadline of its own. */
struct request compact_cleanup_request(const struct table *table);
