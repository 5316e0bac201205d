/* Compaction of a table's `.video` and `.blob` files, in three steps that any scheduler can drive:
 * plan, run each task, commit. Tasks and results are JSON and are not trusted: each step checks
 * them against the table as it is then. */
#pragma once

#include "core/paimon/state.h"

enum { COMPACT_VERSION = 1 };

/* A table as it was at one moment. Immutable, so threads may share it. */
struct compact_view {
    struct table *table;
    struct table_state *state; /* of the last snapshot; NULL if there is none */
    struct schema *schema;     /* the newest, which may be newer than that */
};

/* Borrows the table. Close the view after a failure too. */
bool compact_view_open(struct request *req, struct compact_view *view, struct table *table);
void compact_view_close(struct compact_view *view);

/* An object with `version`, `table`, `snapshot`, `tasks` and `separate_appends`, which tells that
 * small files will remain which merge only together with their normal files. Groups of files that
 * have to stay as they are go to the log. */
json_t *compact_plan(struct request *req, const struct compact_view *view);

/* Is told of the bytes that are written, from any thread. */
struct compact_watcher {
    void (*advance)(void *context, int64_t bytes);
    void *context;
};

/* Writes the file of one of a plan's tasks, which nothing refers to yet, and returns the result.
 * ESTALE if the table has changed under the task. Several may run at once. */
json_t *compact_run(struct request *req, const struct compact_view *view, const json_t *task,
                    struct compact_watcher watcher);

struct compact_outcome {
    int64_t snapshot;           /* the new one, or 0 */
    size_t committed, inputs;   /* the tasks in it, and the files that they replace */
    int64_t input_bytes, bytes; /* of those files, and of the new ones */
    size_t repeated;            /* results of tasks that were committed before */
    size_t stale;               /* results that the table has overtaken; the log says how */
};

/* Publishes an array of results in one snapshot, but for the repeated and the stale, whose files
 * are removed if no snapshot has them. Any other fault in a result fails it, with nothing published
 * and no result's file removed. After EUNSURE the snapshot may exist, or may yet appear. */
bool compact_commit(struct request *req, struct table *table, const json_t *results,
                    struct compact_outcome *outcome);

/* Removes the files of results that nobody will commit, unless a snapshot has them. */
void compact_discard(struct table *table, const json_t *results);

/* Fails unless a plan or a result is of the version that we write. */
bool compact_check_version(const json_t *document, struct error *err);
