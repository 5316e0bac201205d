/* The engine of `gopfs compact`: drives the steps of core/paimon/compact.h, one alone or all. */
#pragma once

#include "core/base/progress.h"
#include "core/paimon/compact.h"

enum compact_step { COMPACT_WHOLE, COMPACT_PLAN, COMPACT_RUN, COMPACT_COMMIT };

/* All of it is borrowed, and so is what the callbacks get. */
struct compact_request {
    struct io *io;
    const char *table;
    enum compact_step step;
    const json_t *plan; /* for COMPACT_RUN, with the number of one of its tasks */
    size_t task;
    const json_t *results; /* for COMPACT_COMMIT: an array */

    struct progress progress;
    /* For COMPACT_WHOLE and COMPACT_PLAN, before anything is written. */
    bool (*report_plan)(void *context, json_t *plan, struct error *err);
    /* For COMPACT_RUN. After a failure the task's file is removed, as nobody could commit it. */
    bool (*report_result)(void *context, json_t *result, struct error *err);
    /* After a commit. COMPACT_WHOLE makes none if the plan has no tasks. */
    void (*committed)(void *context, const struct compact_outcome *outcome);
    void *context;
};

/* ESTALE if the table has overtaken some results; the others are committed. A failure of
 * COMPACT_WHOLE, also a cancellation, takes back the files that no snapshot has or may yet have. */
bool compact_table(struct request *req, const struct compact_request *how);
