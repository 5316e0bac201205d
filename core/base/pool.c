#include "core/base/pool.h"

#include "core/base/deadline.h"
#include "core/base/numbers.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

enum { MOST_THREADS = 64 };

int processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !failure;
}

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t threads[MOST_THREADS];
    struct job {
        void (*run)(void *);
        void *argument;
    } queue[MOST_THREADS];
    int thread_count, queued, unfinished;
    bool closing;
};

static void *serve_jobs(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (pool->queued || !pool->closing) {
        if (!pool->queued) {
            pthread_cond_wait(&pool->changed, &pool->lock);
            continue;
        }
        struct job job = pool->queue[--pool->queued];
        pthread_mutex_unlock(&pool->lock);
        deadline_set(NO_DEADLINE);
        job.run(job.argument);
        pthread_mutex_lock(&pool->lock);
        pool->unfinished--;
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct pool *pool_new(struct error *err)
{
    struct pool *pool = allocate(1, sizeof *pool, err);
    if (pool)
        *pool =
            (struct pool){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    return pool;
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}

bool pool_try(struct pool *pool, void (*job)(void *), void *argument)
{
    pthread_mutex_lock(&pool->lock);
    if (!pool->closing && pool->unfinished == pool->thread_count &&
        pool->thread_count < MOST_THREADS &&
        thread_start(&pool->threads[pool->thread_count], serve_jobs, pool))
        pool->thread_count++;
    bool accepted = !pool->closing && pool->unfinished < pool->thread_count;
    if (accepted) {
        pool->unfinished++;
        pool->queue[pool->queued++] = (struct job){job, argument};
        pthread_cond_signal(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    return accepted;
}

struct running_loop {
    const struct parallel_loop *loop;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int64_t deadline, next, finished, failed_at;
    struct error *err;
};

static bool finish_in_order(struct running_loop *run, int64_t item, struct error *err)
{
    while (run->finished < item && run->failed_at > item)
        pthread_cond_wait(&run->changed, &run->lock);
    if (run->failed_at < item)
        return true;
    pthread_mutex_unlock(&run->lock);
    bool ok = run->loop->finish(run->loop->context, item, err);
    pthread_mutex_lock(&run->lock);
    run->finished++;
    return ok;
}

static void *serve_items(void *argument)
{
    struct running_loop *run = argument;
    struct error err;
    deadline_set(run->deadline);
    pthread_mutex_lock(&run->lock);
    while (run->next < run->failed_at) {
        int64_t item = run->next++;
        pthread_mutex_unlock(&run->lock);
        bool ok = run->loop->work(run->loop->context, item, &err);
        pthread_mutex_lock(&run->lock);
        if (ok && run->loop->finish)
            ok = finish_in_order(run, item, &err);
        if (!ok && item < run->failed_at) {
            run->failed_at = item;
            *run->err = err;
        }
        pthread_cond_broadcast(&run->changed);
    }
    pthread_mutex_unlock(&run->lock);
    return NULL;
}

bool parallel_run(const struct parallel_loop *loop, struct error *err)
{
    struct running_loop run = {.loop = loop,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER,
                               .deadline = deadline_get(),
                               .failed_at = loop->count,
                               .err = err};
    pthread_t helpers[MOST_THREADS];
    int64_t wanted = min64(min64(loop->threads, loop->count), MOST_THREADS) - 1, started = 0;
    while (started < wanted && thread_start(&helpers[started], serve_items, &run))
        started++;
    serve_items(&run);
    while (started)
        pthread_join(helpers[--started], NULL);
    return run.failed_at == loop->count;
}
