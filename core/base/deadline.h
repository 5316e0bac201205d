/* Monotonic time in nanoseconds, and the deadline of the request that this thread is serving.
 * Every wait in gopfs ends at that deadline. A thread that set none has none. */
#pragma once

#include "core/base/error.h"

#include <pthread.h>
#include <stdint.h>

#define MILLISECONDS(n) ((int64_t)(n)*1000000)
#define SECONDS(n) ((int64_t)(n)*1000000000)
#define NO_DEADLINE INT64_MAX

int64_t clock_now(void);
void clock_sleep(int64_t duration);

int64_t deadline_get(void);
void deadline_set(int64_t deadline);
bool deadline_check(struct error *err);

/* Waits for a signal. Returns false once `until` has passed. */
bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t until);
