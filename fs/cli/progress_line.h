/* One line on stderr that tells how far a job is, its rate and the time left. It shows only on a
 * terminal. Thread-safe. */
#pragma once

#include "core/base/error.h"

#include <pthread.h>
#include <stdint.h>

struct progress_line {
    pthread_mutex_t lock;
    const char *job, *unit;
    double total, done, bytes;
    int64_t started_at, drawn_at;
    bool wanted, drawn;
};

/* Whether anything would show, for a caller whose total takes work to learn. */
bool progress_line_is_wanted(void);

/* For "verify: 12% of 300 videos, 85.0 MB/s, 1:05 left". A `total` of 0 is unknown, and without a
 * `unit` it is a number of bytes. */
void progress_line_start(struct progress_line *progress, const char *job, double total,
                         const char *unit);
/* `done` counts in the total's unit, and `bytes` gives the rate. */
void progress_line_add(struct progress_line *progress, double done, double bytes);
/* For output_watch, where the total is a number of bytes. */
void progress_line_add_bytes(void *progress, int64_t bytes);
/* Writes an error's line to stderr, where it leaves nothing of the progress. */
void progress_line_report(struct progress_line *progress, const struct error *err);
/* Erases the line. */
void progress_line_end(struct progress_line *progress);

/* All of the above is RETIRED, but progress_line_is_wanted: use events_run. */

struct progress_state {
    double total, done; /* a total of 0 is unknown */
    double bytes, seconds;
    const char *unit;
};
/* "verify: 12% of 300 videos, 85.0 MB/s, 1:05 left" */
void progress_line_draw(struct progress_line *line, const char *job,
                        const struct progress_state *state);
void progress_line_erase(struct progress_line *line);
