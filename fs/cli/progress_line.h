/* One line on stderr that tells how far a job is, its rate and the time left. For one thread at a
 * time; all zeros is one that has not been drawn. */
#pragma once

#include <stdbool.h>

struct progress_line {
    bool drawn;
};

struct progress_state {
    double total, done; /* a total of 0 is unknown */
    double bytes, seconds;
    const char *unit;
};

/* Only on a terminal. */
bool progress_line_is_wanted(void);

/* "verify: 12% of 300 videos, 85.0 MB/s, 1:05 left" */
void progress_line_draw(struct progress_line *line, const char *job,
                        const struct progress_state *state);
void progress_line_erase(struct progress_line *line);
