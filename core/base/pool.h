/* Threads: a pool for jobs that nobody waits for, and loops that run in parallel. */
#pragma once

#include "core/base/error.h"

#include <pthread.h>
#include <stdint.h>

int processor_count(void);

/* Starts a thread that takes no signals, so that they reach the main thread. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Threads start as jobs come, so a pool that has had none survives fork(). */
struct pool *pool_new(struct error *err);
/* Waits for every job. */
void pool_free(struct pool *pool);
/* Runs `job` at once on another thread, or returns false if none is to be had. */
bool pool_try(struct pool *pool, void (*job)(void *), void *argument);

struct parallel_loop {
    int64_t count;
    int threads;
    void *context;
    /* Runs for several items at once, under the caller's deadline. */
    bool (*work)(void *context, int64_t item, struct error *err);
    /* Optional. Runs for one item at a time, in order, after its work. */
    bool (*finish)(void *context, int64_t item, struct error *err);
};

/* Stops early at a failure, and reports that of the lowest item. */
bool parallel_run(const struct parallel_loop *loop, struct error *err);
