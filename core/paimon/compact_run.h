/* Compaction's second step: writes one task's file. */
#pragma once

#include "core/paimon/compact_view.h"

/* Is told of the bytes that are written, from any thread. */
struct compact_watcher {
    void (*advance)(void *context, int64_t bytes);
    void *context;
};

/* Writes the file of one of a plan's tasks, which nothing refers to yet, and returns the result.
 * ESTALE if the table has changed under the task. Several may run at once. */
json_t *compact_run(struct request *req, const struct compact_view *view, const json_t *task,
                    struct compact_watcher watcher);
