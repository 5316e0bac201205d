/* The readahead policy. Reads don't say who makes them, so a stream is a run of units, each of
 * which starts where the one before said that the next would. No I/O; thread-safe. */
#pragma once

#include "core/base/digest.h"
#include "core/base/numbers.h"

/* The step in which a file that is too large for one request is read. */
#define READAHEAD_BLOCK KIB(256)

/* One read. All offsets are the source's. */
struct readahead_step {
    struct digest id;
    struct range unit;  /* the bytes that belong together */
    int64_t next;       /* where the following unit starts, or -1 */
    int64_t limit;      /* readahead stops here */
    bool blocks;        /* the unit is some blocks of a large file; those come in loose order */
    struct range asked; /* inside the unit */
    int64_t missing;    /* the first position of `asked` that is not cached, or its end */
};

struct readahead_advice {
    struct range wanted; /* what a miss should fetch; it holds `asked` */
    struct range ahead;  /* what to start fetching now; may be empty */
    int64_t chunk;       /* the size of each request for that */
    int64_t ramp;        /* if not 0, that of the first one, and by how much each is larger */
};

/* `memory` is the budget, of which all windows together take a part. */
struct readahead *readahead_new(int64_t memory, struct error *err);
/* Takes NULL too. */
void readahead_free(struct readahead *readahead);

struct readahead_advice readahead_advise(struct readahead *readahead,
                                         const struct readahead_step *step);
/* Says that a step that missed has now loaded `wanted`. */
void readahead_note_loaded(struct readahead *readahead, const struct readahead_step *step,
                           struct range wanted);
