/* Monotonic time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECONDS(n) ((int64_t)(n)*1000000)
#define SECONDS(n) ((int64_t)(n)*1000000000)

static inline int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return SECONDS(now.tv_sec) + now.tv_nsec;
}

/* A few milliseconds behind, and several times as cheap: for each entry of a listing. */
static inline int64_t clock_coarse(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return SECONDS(now.tv_sec) + now.tv_nsec;
}

static inline struct timespec clock_timespec(int64_t time)
{
    return (struct timespec){.tv_sec = time / SECONDS(1), .tv_nsec = time % SECONDS(1)};
}
