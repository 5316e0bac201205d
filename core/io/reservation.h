/* Which ranges of which sources the range cache has or is fetching. A reservation lasts while
 * anyone holds it: those who mean to load or read its bytes, and the cached value that has them.
 * It has no owner that others would wait for: whoever finds its bytes missing loads them. So one
 * that a cancelled reader or a fork leaves behind does no harm. No I/O; thread-safe. */
#pragma once

#include "core/base/digest.h"
#include "core/base/numbers.h"
#include "core/base/thread.h"

/* All zeros is an empty table, and it needs no clean-up. */
struct reservations {
    pthread_mutex_t lock;
    void *tree;
    int64_t made;
};

struct reservation {
    struct digest id;
    struct range range;
    int64_t serial; /* no other reservation has had it */

    struct reservations *table;
    unsigned references;
    bool listed; /* in the table's tree, until a larger one takes its place */
};

/* The first stretch of `range` that is not reserved; empty, at its end, if there is none. */
struct range reservations_first_gap(struct reservations *table, struct digest id,
                                    struct range range);

/* These return a reservation that the caller releases, or NULL. */
struct reservation *reservations_find(struct reservations *table, struct digest id,
                                      int64_t position);
/* Reserves the first gap of `range`; of a long gap, the first of even parts of `chunk` or more. */
struct reservation *reservations_take_gap(struct reservations *table, struct digest id,
                                          struct range range, int64_t chunk);
/* The reservation at `position`, or else a new one for the gaps of `wanted`, which holds
 * `position`. That takes the place of the reservations in between, unless fetching those again
 * costs more than further requests. */
struct reservation *reservations_cover(struct reservations *table, struct digest id,
                                       int64_t position, struct range wanted, struct error *err);

struct reservation *reservation_retain(struct reservation *reservation);
void reservation_release(struct reservation *reservation);
