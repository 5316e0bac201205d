#include "core/base/deadline.h"

#include <time.h>

static _Thread_local int64_t thread_deadline = NO_DEADLINE;

static struct timespec to_timespec(int64_t time)
{
    return (struct timespec){.tv_sec = time / SECONDS(1), .tv_nsec = time % SECONDS(1)};
}

int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return SECONDS(now.tv_sec) + now.tv_nsec;
}

void clock_sleep(int64_t duration)
{
    struct timespec time = to_timespec(duration);
    nanosleep(&time, NULL);
}

int64_t deadline_get(void)
{
    return thread_deadline;
}

void deadline_set(int64_t deadline)
{
    thread_deadline = deadline;
}

bool deadline_check(struct error *err)
{
    return clock_now() < thread_deadline ||
           error_set(err, ETIMEDOUT, "not done by the deadline (option timeout=)");
}

bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t until)
{
    if (until == NO_DEADLINE)
        return pthread_cond_wait(condition, lock) == 0;
    struct timespec time = to_timespec(until);
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &time) == 0;
}
