/* How long work tells how far it is. All zeros tells nobody. */
#pragma once

#include <stdint.h>

struct progress {
    void (*start)(void *context, double total, const char *unit);
    void (*add)(void *context, double done, double bytes);
    void *context;
};

/* A `total` of 0 is unknown. It counts in `unit`, such as "videos", or if that is NULL in bytes. */
static inline void progress_begin(const struct progress *progress, double total, const char *unit)
{
    if (progress->start)
        progress->start(progress->context, total, unit);
}

/* `done` counts in the total's unit, and `bytes` gives the rate. Thread-safe. */
static inline void progress_advance(const struct progress *progress, double done, double bytes)
{
    if (progress->add)
        progress->add(progress->context, done, bytes);
}

/* As a callback, where the total is a number of bytes. */
static inline void progress_advance_bytes(void *progress, int64_t bytes)
{
    progress_advance(progress, (double)bytes, (double)bytes);
}
