#include "core/base/thread.h"

#include "core/base/cgroup.h"
#include "core/base/clock.h"

#include <assert.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* fork() is a matter of the whole process, so these are global. A thread that holds any mutex holds
 * the gate for reading, and fork() takes it for writing. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local unsigned mutexes_held;
static pthread_mutex_t hooks_lock;
static LIST_HEAD(, fork_hook) hooks;

static int processor_quota;

static void read_processor_quota(void)
{
    processor_quota = cgroup_processors("/proc/self/cgroup", "/sys/fs/cgroup");
}

int processor_count(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_processor_quota);
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 1;
    int count = CPU_COUNT(&allowed);
    return count < processor_quota ? count : processor_quota;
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

void mutex_lock(pthread_mutex_t *mutex)
{
    if (mutexes_held++ == 0)
        pthread_rwlock_rdlock(&gate);
    pthread_mutex_lock(mutex);
}

void mutex_unlock(pthread_mutex_t *mutex)
{
    assert(mutexes_held > 0);
    pthread_mutex_unlock(mutex);
    if (--mutexes_held == 0)
        pthread_rwlock_unlock(&gate);
}

/* A pthread condition can't be woken safely without its mutex, as a cancellation must. */
static void wake(struct condition *condition, int threads)
{
    condition->generation++;
    syscall(SYS_futex, &condition->generation, FUTEX_WAKE_PRIVATE, threads);
}

void condition_signal(struct condition *condition)
{
    if (condition->waiters)
        wake(condition, 1);
}

void condition_broadcast(struct condition *condition)
{
    if (condition->waiters)
        wake(condition, INT_MAX);
}

void condition_interrupt(struct condition *condition)
{
    wake(condition, INT_MAX);
}

void condition_sleep(struct condition *condition, pthread_mutex_t *mutex, unsigned generation,
                     int64_t until)
{
    assert(mutexes_held == 1);
    struct timespec time = clock_timespec(until);
    condition->waiters++;
    mutex_unlock(mutex);
    syscall(SYS_futex, &condition->generation, FUTEX_WAIT_BITSET_PRIVATE, generation,
            until == INT64_MAX ? NULL : &time, NULL, FUTEX_BITSET_MATCH_ANY);
    mutex_lock(mutex);
    condition->waiters--;
}

void condition_wait(struct condition *condition, pthread_mutex_t *mutex)
{
    condition_sleep(condition, mutex, condition->generation, INT64_MAX);
}

static void close_gate(void)
{
    pthread_rwlock_wrlock(&gate);
}

static void open_gate(void)
{
    pthread_rwlock_unlock(&gate);
}

static void start_child(void)
{
    /* Opening is not enough: the gate counts threads that waited at it, and names its holder by the
     * parent's id. */
    open_gate();
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    for (struct fork_hook *hook = LIST_FIRST(&hooks); hook; hook = LIST_NEXT(hook, link))
        hook->in_child(hook->context);
}

static void watch_forks(void)
{
    pthread_atfork(close_gate, open_gate, start_child);
}

void fork_hook_add(struct fork_hook *hook, void (*in_child)(void *context), void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    hook->in_child = in_child;
    hook->context = context;
    mutex_lock(&hooks_lock);
    LIST_INSERT_HEAD(&hooks, hook, link);
    mutex_unlock(&hooks_lock);
}

void fork_hook_remove(struct fork_hook *hook)
{
    if (!hook->in_child)
        return;
    mutex_lock(&hooks_lock);
    LIST_REMOVE(hook, link);
    mutex_unlock(&hooks_lock);
    hook->in_child = NULL;
}
