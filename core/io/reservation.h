/* Which stretches of which sources are spoken for. A claim lasts while anyone holds it: those who
 * mean to load or read its bytes, and the cached value that has them. Thread-safe. */
#pragma once

#include "core/base/digest.h"
#include "core/base/numbers.h"
#include "core/base/thread.h"

#include <pthread.h>

/* Starts as zeros and PTHREAD_MUTEX_INITIALIZER, and needs no clean-up. */
struct claims {
    pthread_mutex_t lock;
    void *tree;
    int64_t made;
};

struct claim {
    struct digest id;
    struct range range;
    int64_t serial;
    struct claims *claims;
    unsigned references;
    bool listed;
};

/* The first stretch of `range` that has no claim; empty, at its end, if there is none. */
struct range claims_first_gap(struct claims *claims, struct digest id, struct range range);

/* These return a claim that the caller releases, or NULL. */
struct claim *claims_find(struct claims *claims, struct digest id, int64_t position);
/* Claims the first gap of `range`; of a long gap, the first of even parts of `chunk` or more. */
struct claim *claims_take_gap(struct claims *claims, struct digest id, struct range range,
                              int64_t chunk);
/* The claim at `position`, or else a new one for what is unclaimed of `wanted`. That takes the
 * place of the claims in between, unless fetching those again costs more than further requests. */
struct claim *claims_cover(struct claims *claims, struct digest id, int64_t position,
                           struct range wanted, struct error *err);

struct claim *claim_retain(struct claim *claim);
void claim_release(struct claim *claim);
