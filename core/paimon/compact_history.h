/* Which of our outputs the snapshots since a plan have added, and the removal of the others. A
 * history is for one thread at a time. */
#pragma once

#include "core/paimon/compact_view.h"

/* Set `view` and zero the rest. It reads snapshots as questions need them. */
struct compact_history {
    const struct compact_view *view;
    json_t *added;  /* has the names and their stems */
    int64_t oldest; /* the first snapshot that was read, or 0 */
};

/* Whether a snapshot after `planned` added a file of that name or stem. Those that have expired
 * can't tell. */
bool compact_history_has(struct request *req, struct compact_history *history, int64_t planned,
                         const char *name, bool *found);
void compact_history_free(struct compact_history *history);

/* The name of a result's file, if that was written for the result's task; else NULL. */
const char *compact_result_name(const json_t *result, struct error *err);

/* Removes the files of an array of results that nobody will commit, each if it is certain that no
 * snapshot has it. It works after a cancellation too. A failure goes to the log. */
void compact_discard(struct table *table, const json_t *results);
