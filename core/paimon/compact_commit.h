/* Compaction's last step: makes the written files part of the table. */
#pragma once

#include "core/paimon/compact_view.h"

struct compact_outcome {
    int64_t snapshot;           /* the new one, or 0 */
    size_t committed, inputs;   /* the tasks in it, and the files that they replace */
    int64_t input_bytes, bytes; /* of those files, and of the new ones */
    size_t repeated;            /* results of tasks that were committed before */
    size_t stale;               /* results that the table has overtaken; the log says how */
};

/* Publishes an array of results in one snapshot, but for the repeated and the stale, whose files
 * are removed if no snapshot has them. Any other fault in a result fails it, with nothing published
 * and no result's file removed. After EUNSURE the snapshot may exist, or may yet appear. A
 * cancellation that comes once the snapshot's file has been sent no longer stops it. */
bool compact_commit(struct request *req, struct table *table, const json_t *results,
                    struct compact_outcome *outcome);
