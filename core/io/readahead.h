/* The readahead policy. Reads don't say who makes them, so a stream is a run of units, each of
 * which starts where the one before said that the next would. No I/O; thread-safe. */
#pragma once

#include "core/io/read.h"

/* The step in which a file that is too large for one request is read. */
#define STREAM_BLOCK KIB(256)

struct stream_step {
    struct digest id;
    struct fetch_plan plan;
    bool blocks;        /* the unit is some blocks of a large file; those come in loose order */
    struct range asked; /* inside the unit */
    int64_t missing;    /* the first position of `asked` that is not cached, or its end */
};

struct stream_advice {
    struct range wanted; /* what a miss should fetch; it holds `asked` */
    struct range ahead;  /* what to start fetching now; may be empty */
    int64_t chunk;       /* the size of each request for that */
};

/* `memory` is the budget, of which all windows together take a part. */
struct readahead *readahead_new(int64_t memory, struct error *err);
void readahead_free(struct readahead *streams);

struct stream_advice readahead_advise(struct readahead *streams, const struct stream_step *step);
/* Says that a step that missed has now loaded `wanted`. */
void readahead_note_loaded(struct readahead *streams, const struct stream_step *step,
                           struct range wanted);
