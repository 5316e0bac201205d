#include "core/base/pool.h"

#include "core/base/numbers.h"

#include <assert.h>
#include <stdlib.h>

enum { MOST_THREADS = 128, MOST_IN_LOOP = 64 };

struct pool_job {
    void (*run)(struct request *req, void *argument);
    void *argument;
};

struct pool {
    pthread_mutex_t lock;
    struct condition changed;
    struct request lifetime; /* the parent of every job's */
    pthread_t threads[MOST_THREADS];
    struct pool_job queue[MOST_THREADS];
    int thread_count, queued, unfinished;
    bool closing;
    struct fork_hook fork_hook;
};

static void *serve_jobs(void *argument)
{
    struct pool *pool = argument;
    mutex_lock(&pool->lock);
    while (pool->queued || !pool->closing) {
        if (!pool->queued) {
            condition_wait(&pool->changed, &pool->lock);
            continue;
        }
        struct pool_job job = pool->queue[--pool->queued];
        mutex_unlock(&pool->lock);
        struct request req = request_child(&pool->lifetime);
        job.run(&req, job.argument);
        mutex_lock(&pool->lock);
        pool->unfinished--;
    }
    mutex_unlock(&pool->lock);
    return NULL;
}

static void forget_threads(void *context)
{
    struct pool *pool = context;
    pool->changed = (struct condition){0};
    pool->lifetime = request_root();
    pool->thread_count = 0;
    pool->queued = 0;
    pool->unfinished = 0;
}

struct pool *pool_new(struct error *err)
{
    struct pool *pool = allocate(1, sizeof *pool, err);
    if (!pool)
        return NULL;
    pool->lifetime = request_root();
    fork_hook_add(&pool->fork_hook, forget_threads, pool);
    return pool;
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    request_cancel(&pool->lifetime);
    mutex_lock(&pool->lock);
    pool->closing = true;
    condition_broadcast(&pool->changed);
    mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    assert(pool->unfinished == 0);
    fork_hook_remove(&pool->fork_hook);
    free(pool);
}

static bool find_free_thread(struct pool *pool)
{
    if (pool->closing)
        return false;
    if (pool->unfinished < pool->thread_count)
        return true;
    if (pool->thread_count == MOST_THREADS)
        return false;
    if (!thread_start(&pool->threads[pool->thread_count], serve_jobs, pool))
        return false;
    pool->thread_count++;
    return true;
}

bool pool_try(struct pool *pool, void (*job)(struct request *req, void *argument), void *argument)
{
    mutex_lock(&pool->lock);
    bool accepted = find_free_thread(pool);
    if (accepted) {
        pool->unfinished++;
        pool->queue[pool->queued++] = (struct pool_job){job, argument};
        condition_signal(&pool->changed);
    }
    mutex_unlock(&pool->lock);
    return accepted;
}

/* Takes back the jobs with this argument that have not begun, and counts them. */
static int withdraw(struct pool *pool, const void *argument)
{
    mutex_lock(&pool->lock);
    int kept = 0;
    for (int i = 0; i < pool->queued; i++)
        if (pool->queue[i].argument != argument)
            pool->queue[kept++] = pool->queue[i];
    int withdrawn = pool->queued - kept;
    pool->queued = kept;
    pool->unfinished -= withdrawn;
    mutex_unlock(&pool->lock);
    return withdrawn;
}

struct running_loop {
    const struct parallel_loop *loop;
    struct request *caller;
    pthread_mutex_t lock;
    struct condition changed;
    int64_t next, finished, failed_at;
    int returned; /* threads of a pool */
};

/* The wait ends with the earlier items, which end with their own requests. */
static bool finish_in_order(struct request *req, struct running_loop *run, int64_t item)
{
    while (run->finished < item && run->failed_at > item)
        condition_wait(&run->changed, &run->lock);
    if (run->failed_at < item)
        return true;
    mutex_unlock(&run->lock);
    bool ok = run->loop->finish(req, run->loop->context, item);
    mutex_lock(&run->lock);
    run->finished++;
    return ok;
}

static void *serve_items(void *argument)
{
    struct running_loop *run = argument;
    struct request req = request_child(run->caller);
    mutex_lock(&run->lock);
    while (run->next < run->failed_at) {
        int64_t item = run->next++;
        mutex_unlock(&run->lock);
        bool ok = run->loop->work(&req, run->loop->context, item);
        mutex_lock(&run->lock);
        if (ok && run->loop->finish)
            ok = finish_in_order(&req, run, item);
        if (!ok && item < run->failed_at) {
            run->failed_at = item;
            run->caller->error = req.error;
        }
        condition_broadcast(&run->changed);
    }
    mutex_unlock(&run->lock);
    return NULL;
}

static void run_on_new_threads(struct running_loop *run, int helpers)
{
    pthread_t threads[MOST_IN_LOOP];
    int started = 0;
    for (; started < helpers; started++)
        if (!thread_start(&threads[started], serve_items, run))
            break;
    serve_items(run);
    while (started)
        pthread_join(threads[--started], NULL);
}

static void help(struct request *req, void *argument)
{
    (void)req;
    struct running_loop *run = argument;
    serve_items(run);
    mutex_lock(&run->lock);
    run->returned++;
    condition_broadcast(&run->changed);
    mutex_unlock(&run->lock);
}

/* The wait ends with the items, which end with their own requests. */
static void run_on_pool(struct running_loop *run, int helpers)
{
    struct pool *pool = run->loop->pool;
    int lent = 0;
    for (; lent < helpers; lent++)
        if (!pool_try(pool, help, run))
            break;
    serve_items(run);
    if (lent)
        lent -= withdraw(pool, run);
    mutex_lock(&run->lock);
    while (run->returned < lent)
        condition_wait(&run->changed, &run->lock);
    mutex_unlock(&run->lock);
}

bool parallel_run(struct request *req, const struct parallel_loop *loop)
{
    assert(loop->count >= 0);
    struct running_loop run = {.loop = loop, .caller = req, .failed_at = loop->count};
    struct patience patience = request_patience(req);
    int helpers = (int)min64(min64(loop->threads, loop->count), MOST_IN_LOOP) - 1;
    if (loop->pool)
        run_on_pool(&run, helpers);
    else
        run_on_new_threads(&run, helpers);
    request_credit(req, patience, req->moved_at);
    return run.failed_at == loop->count;
}
