/* Work on other threads: a pool for jobs that nobody waits for, and loops that run in parallel. */
#pragma once

#include "core/base/request.h"

/* Threads start as jobs come. Thread-safe. After a fork, the child's pool has no jobs. */
struct pool *pool_new(struct error *err);
/* Cancels every job, and waits for it. Takes NULL too. */
void pool_free(struct pool *pool);
/* Runs `job` at once on another thread, or returns false if none is to be had. Its request has no
 * deadline until the job sets one. */
bool pool_try(struct pool *pool, void (*job)(struct request *req, void *argument), void *argument);

struct parallel_loop {
    int64_t count;
    int threads;
    void *context;
    /* Runs for several items at once, each under a child of the caller's request. */
    bool (*work)(struct request *req, void *context, int64_t item);
    /* Optional. Runs for one item at a time, in order, after its work. */
    bool (*finish)(struct request *req, void *context, int64_t item);
    /* Optional. Lends its threads, as far as it has any; else new ones are started. */
    struct pool *pool;
};

/* Stops early at a failure, and reports that of the lowest item. */
bool parallel_run(struct request *req, const struct parallel_loop *loop);
