/* The memory budget, and the cache that lives within it. Values are immutable and counted by
 * reference; one that nobody holds may be evicted. Concurrent misses share one load, and a failed
 * load is not remembered. If the loader's request is cancelled or runs out of time, a waiter takes
 * the load over. Thread-safe; no lock is held while a value loads or is destroyed. */
#pragma once

#include "core/base/digest.h"
#include "core/base/hash_table.h"
#include "core/base/request.h"

/* What a value is for decides when it goes. */
enum cache_class {
    CACHE_METADATA, /* dear to load, and used again */
    CACHE_PAYLOAD,  /* goes before metadata, down to a quarter of the budget */
    CACHE_OUTPUT,   /* being read piece by piece: goes last while it is, and first afterwards */
    CACHE_CLASSES
};

struct cache_kind {
    enum cache_class class;
    /* Makes the value, with `cost` set. `context` is what cache_get was given. */
    void *(*load)(struct request *req, void *context);
    void (*destroy)(void *value);
};

struct cache_key {
    const struct cache_kind *kind;
    struct digest id;
    int64_t numbers[4];
};

struct cache_admission {
    struct cache_gate *gate; /* NULL if there is none */
    int64_t bytes;
    unsigned forks; /* one from before a fork is void in the child */
    int users; /* releases until the first use is over: of the loader, and of those who waited */
};

/* The first member of every value. Only `cost`, its bytes of heap, is for the loader to set. */
struct cached {
    size_t cost;
    struct cache *cache;
    struct cache_key key;
    UT_hash_handle hh;
    TAILQ_ENTRY(cached) idle_link;
    int64_t released_at;
    struct cache_admission admission; /* its load's, until it is first released */
    unsigned references;
    bool findable;
};

struct cache_stats {
    int64_t hits, misses, used, limit;
};

struct cache *cache_new(int64_t limit, struct error *err);
/* Every value must have been released. */
void cache_free(struct cache *cache);

/* These return a reference, which the caller releases. */
void *cache_get(struct request *req, struct cache *cache, const struct cache_key *key,
                void *context);
void *cache_peek(struct cache *cache, const struct cache_key *key);
void *cache_retain(void *value);
/* Takes NULL too. */
void cache_release(void *value);
/* Makes a held value go as soon as its last holder releases it. */
void cache_forget(void *value);

/* Counts memory that lives outside the cache against the budget; negative gives it back. */
void cache_charge(struct cache *cache, int64_t bytes);

/* Large allocations wait their turn. Transfers, computations, local loads and remote loads each
 * have a first-come queue, so that none waits for another sort's trouble. Each sort may have half
 * of the budget under way, or one piece of any size. Less than this is not worth a turn: */
enum { CACHE_LARGE = 512 * 1024 };

/* Charges for a transfer that is about to start, after waiting for enough others to end. The holder
 * must not wait for another reservation. */
bool cache_reserve(struct request *req, struct cache *cache, int64_t bytes);
void cache_unreserve(struct cache *cache, int64_t bytes);
/* Says that a transfer succeeded, so that those who wait for a reservation keep their time. */
void cache_note_transfer(struct cache *cache);

/* The same for a computation's scratch memory. The holder must not wait for anything. */
bool cache_reserve_scratch(struct request *req, struct cache *cache, int64_t bytes);
void cache_unreserve_scratch(struct cache *cache, int64_t bytes);

struct cache_need {
    int64_t bytes;
    bool remote;
    bool for_use; /* the turn lasts until those who asked for the value have released it */
};
/* Charges the load that `req` works for, if any, after waiting its turn. A load waits only once,
 * and not at all inside one that has had its turn. The holder may wait for anything: if no turn
 * ends for two seconds, or half of the time that the first in the queue has, that one goes ahead.
 */
bool cache_admit(struct request *req, struct cache *cache, struct cache_need need);
/* Says that work on a held value advances. If that is its first use, whose turn still lasts, those
 * who wait go on waiting, and keep their time. */
void cache_note_use(const void *value);

int64_t cache_limit(const struct cache *cache);
struct cache_stats cache_stats(struct cache *cache);
