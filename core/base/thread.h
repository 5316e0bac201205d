/* Threads, locks and conditions, in a process that may fork at any moment.
 *
 * fork() waits until no thread is between mutex_lock and mutex_unlock, so a child finds every lock
 * free and all that it guards whole. That is short, since no lock is held across I/O or decoding.
 * The child has none of the parent's threads. A module that keeps account of work under way, or
 * keeps connections, has a fork hook to forget them. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* Those that the process may run on, or fewer if its CPU quota was lower at the first call. */
int processor_count(void);

/* Starts a thread that takes no signals, so that they reach the program's own threads. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* A mutex of all zeros is ready, and needs no clean-up. */
void mutex_lock(pthread_mutex_t *mutex);
void mutex_unlock(pthread_mutex_t *mutex);

/* All zeros is ready, and needs no clean-up. Wait with request_wait. */
struct condition {
    atomic_uint generation;
    unsigned waiters;
};

/* The caller holds the mutex that the waiters use. */
void condition_signal(struct condition *condition);
void condition_broadcast(struct condition *condition);
/* For idle workers, and for waits that another thread is bound to end within moments. It may return
 * without a signal. */
void condition_wait(struct condition *condition, pthread_mutex_t *mutex);

/* For request.c. Sleeps unless the condition has moved on from `generation`; INT64_MAX is never. */
void condition_sleep(struct condition *condition, pthread_mutex_t *mutex, unsigned generation,
                     int64_t until);
/* Wakes all waiters without the mutex. It is safe in a signal handler. */
void condition_interrupt(struct condition *condition);

struct fork_hook {
    /* Runs in the child, before fork() returns there. It may lock and allocate, but must not wait,
     * nor touch a connection: the parent still uses that. */
    void (*in_child)(void *context);
    void *context;
    LIST_ENTRY(fork_hook) link;
};

/* The hook stays where it is until it is removed. Removing one that is all zeros does nothing. */
void fork_hook_add(struct fork_hook *hook, void (*in_child)(void *context), void *context);
void fork_hook_remove(struct fork_hook *hook);
