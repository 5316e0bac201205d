/* One line on stderr that tells how far a job is, its rate and the time left. It shows only on a
 * terminal. Thread-safe. */
#pragma once

#include "core/base/error.h"

#include <pthread.h>
#include <stdint.h>

struct progress {
    pthread_mutex_t lock;
    const char *job, *unit;
    double total, done, bytes;
    int64_t started_at, drawn_at;
    bool wanted, drawn;
};

/* Whether anything would show, for a caller whose total takes work to learn. */
bool progress_is_wanted(void);

/* For "verify: 12% of 300 videos, 85.0 MB/s, 1:05 left". A `total` of 0 is unknown, and without a
 * `unit` it is a number of bytes. */
void progress_start(struct progress *progress, const char *job, double total, const char *unit);
/* `done` counts in the total's unit, and `bytes` gives the rate. */
void progress_add(struct progress *progress, double done, double bytes);
/* For output_watch, where the total is a number of bytes. */
void progress_add_bytes(void *progress, int64_t bytes);
/* Writes an error's line to stderr, where it leaves nothing of the progress. */
void progress_report(struct progress *progress, const struct error *err);
/* Erases the line. */
void progress_end(struct progress *progress);
