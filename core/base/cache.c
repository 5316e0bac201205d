#include "core/base/cache.h"

#include "core/base/numbers.h"
#include "core/base/queue.h"

#include <assert.h>
#include <stdlib.h>

#define OUTPUT_LIFE SECONDS(2)
#define LONGEST_STANDSTILL SECONDS(2)

/* The memory that one sort of work has under way, and those who wait to add to it. */
struct cache_gate {
    struct queue queue;
    int64_t held;
};
enum { GATE_TRANSFERS, GATE_SCRATCH, GATE_LOCAL_LOADS, GATE_REMOTE_LOADS, GATES };

/* A load under way. It lives on the loader's stack until the last waiter has left. */
struct cache_load {
    const struct cache_key *key;
    LIST_ENTRY(cache_load) link;
    struct condition changed;
    unsigned waiters;
    bool done;
    bool abandoned; /* it failed for reasons of the loader's own request */
    struct cached *value;
    const struct request *request;
    struct cache_admission admission;
    bool admitted_for_use;
};

/* The values of one class that nobody holds, the oldest first. */
struct idle_values {
    TAILQ_HEAD(cached_queue, cached) values;
    int64_t cost;
};

struct cache {
    pthread_mutex_t lock;
    struct cache_gate gates[GATES];
    unsigned forks;
    struct cached *table;
    struct idle_values idle[CACHE_CLASSES];
    LIST_HEAD(, cache_load) loads;
    int64_t reserved; /* the part of `used` that is for work under way */
    int64_t limit, used, hits, misses;
    struct fork_hook fork_hook;
};

static_assert(sizeof(struct cache_key) ==
                  sizeof(void *) + sizeof(struct digest) + 4 * sizeof(int64_t),
              "keys are compared as bytes, so they must have no padding");

static unsigned hash_of(const struct cache_key *key)
{
    uint64_t hash = key->id.words[0] ^ (uintptr_t)key->kind;
    for (size_t i = 0; i < COUNT_OF(key->numbers); i++) {
        hash = (hash ^ (uint64_t)key->numbers[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return (unsigned)hash;
}

/* Without memory for the table, the value serves only those who hold it. */
static void table_add(struct cache *cache, struct cached *value)
{
    unsigned hash = hash_of(&value->key);
    HASH_ADD_BYHASHVALUE(hh, cache->table, key, sizeof value->key, hash, value);
    value->findable = value->hh.tbl != NULL;
}

static void table_remove(struct cache *cache, struct cached *value)
{
    assert(cache->table && value->findable);
    HASH_DELETE(hh, cache->table, value);
    value->findable = false;
}

static void idle_add(struct cache *cache, struct cached *value)
{
    struct idle_values *idle = &cache->idle[value->key.kind->class];
    TAILQ_INSERT_TAIL(&idle->values, value, idle_link);
    idle->cost += (int64_t)value->cost;
    if (value->key.kind->class == CACHE_OUTPUT)
        value->released_at = clock_now();
}

static void idle_remove(struct cache *cache, struct cached *value)
{
    struct idle_values *idle = &cache->idle[value->key.kind->class];
    TAILQ_REMOVE(&idle->values, value, idle_link);
    idle->cost -= (int64_t)value->cost;
}

/* Whether metadata that is larger than the budget is about to give way to more of that size. */
static bool is_displaced(const struct cache *cache, const struct cached *value)
{
    int64_t loading =
        max64(cache->gates[GATE_LOCAL_LOADS].held, cache->gates[GATE_REMOTE_LOADS].held);
    return value->key.kind->class == CACHE_METADATA && (int64_t)value->cost > cache->limit &&
           loading > cache->limit;
}

/* Otherwise the newest value of a class always stays: were it larger than the budget, each small
 * read of it would load it again. */
static struct cached *choose_victim(const struct cache *cache)
{
    const struct idle_values *metadata = &cache->idle[CACHE_METADATA];
    const struct idle_values *payload = &cache->idle[CACHE_PAYLOAD];
    const struct idle_values *output = &cache->idle[CACHE_OUTPUT];
    struct cached *oldest = TAILQ_FIRST(&output->values);
    if (oldest && clock_now() - oldest->released_at > OUTPUT_LIFE)
        return oldest;
    const struct idle_values *first = payload->cost > cache->limit / 4 ? payload : metadata;
    const struct idle_values *order[] = {first, metadata, payload, output};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        oldest = TAILQ_FIRST(&order[i]->values);
        if (oldest && (TAILQ_NEXT(oldest, idle_link) || is_displaced(cache, oldest)))
            return oldest;
    }
    return NULL;
}

/* Destroying a value can release others, so the lock is dropped for it. */
static void destroy(struct cache *cache, struct cached *value)
{
    cache->used -= (int64_t)value->cost;
    mutex_unlock(&cache->lock);
    value->key.kind->destroy(value);
    mutex_lock(&cache->lock);
}

static void evict(struct cache *cache, struct cached *value)
{
    idle_remove(cache, value);
    table_remove(cache, value);
    destroy(cache, value);
}

static void trim_and_unlock(struct cache *cache)
{
    while (cache->used > cache->limit) {
        struct cached *victim = choose_victim(cache);
        if (!victim)
            break;
        evict(cache, victim);
    }
    mutex_unlock(&cache->lock);
}

static void add_reserved(struct cache *cache, int64_t bytes)
{
    cache->reserved += bytes;
    cache->used += bytes;
    assert(cache->reserved >= 0);
}

static void leave_gate(struct cache_gate *gate, int64_t bytes, bool succeeded)
{
    assert(bytes <= gate->held);
    gate->held -= bytes;
    queue_wake(&gate->queue, succeeded);
}

static void end_admission(struct cache *cache, struct cache_admission *admission, bool succeeded)
{
    if (admission->gate && admission->forks == cache->forks)
        leave_gate(admission->gate, admission->bytes, succeeded);
    *admission = (struct cache_admission){0};
}

static void forget_work(void *context)
{
    struct cache *cache = context;
    LIST_INIT(&cache->loads);
    memset(cache->gates, 0, sizeof cache->gates);
    cache->forks++;
    cache->used -= cache->reserved;
    cache->reserved = 0;
}

struct cache *cache_new(int64_t limit, struct error *err)
{
    struct cache *cache = allocate(1, sizeof *cache, err);
    if (!cache)
        return NULL;
    cache->limit = limit;
    for (size_t i = 0; i < CACHE_CLASSES; i++)
        TAILQ_INIT(&cache->idle[i].values);
    fork_hook_add(&cache->fork_hook, forget_work, cache);
    return cache;
}

static struct cached *any_idle(const struct cache *cache)
{
    for (size_t i = 0; i < CACHE_CLASSES; i++)
        if (!TAILQ_EMPTY(&cache->idle[i].values))
            return TAILQ_FIRST(&cache->idle[i].values);
    return NULL;
}

void cache_free(struct cache *cache)
{
    if (!cache)
        return;
    fork_hook_remove(&cache->fork_hook);
    mutex_lock(&cache->lock);
    assert(LIST_EMPTY(&cache->loads));
    for (struct cached *value = any_idle(cache); value; value = any_idle(cache))
        evict(cache, value);
    /* After a fork, what the parent's other threads held is never released. */
    HASH_CLEAR(hh, cache->table);
    mutex_unlock(&cache->lock);
    free(cache);
}

static struct cached *find(struct cache *cache, const struct cache_key *key)
{
    struct cached *value;
    unsigned hash = hash_of(key);
    HASH_FIND_BYHASHVALUE(hh, cache->table, key, sizeof *key, hash, value);
    if (!value)
        return NULL;
    if (value->references++ == 0)
        idle_remove(cache, value);
    cache->hits++;
    return value;
}

static struct cache_load *find_load(const struct cache *cache, const struct cache_key *key)
{
    struct cache_load *load = LIST_FIRST(&cache->loads);
    while (load && memcmp(load->key, key, sizeof *key) != 0)
        load = LIST_NEXT(load, link);
    return load;
}

/* Sets `again` if the loader gave up, and this request may take the load over. */
static struct cached *await_load(struct request *req, struct cache *cache, struct cache_load *load,
                                 bool *again)
{
    load->waiters++;
    struct patience patience = request_patience(req);
    while (!load->done)
        if (!request_follow(req, patience, &load->request->moved_at, &load->changed, &cache->lock))
            break;
    struct cached *value = load->value;
    if (value) {
        cache->hits++;
    } else if (!load->done) {
        if (req->error.code == ETIMEDOUT)
            error_format(&req->error, ETIMEDOUT, "no answer by the deadline (option timeout=)");
    } else if (load->abandoned) {
        *again = request_check(req);
        if (!request_is_cancelled(req) && load->request->error.code == ETIMEDOUT)
            req->error = load->request->error;
    } else {
        req->error = load->request->error;
    }
    if (--load->waiters == 0)
        condition_broadcast(&load->changed);
    return value;
}

static struct cached *load_value(struct request *req, struct cache *cache,
                                 const struct cache_key *key, void *context)
{
    struct cache_load load = {.key = key, .request = req};
    LIST_INSERT_HEAD(&cache->loads, &load, link);
    cache->misses++;
    mutex_unlock(&cache->lock);
    struct cached *value = key->kind->load(req, context);
    mutex_lock(&cache->lock);

    LIST_REMOVE(&load, link);
    add_reserved(cache, -load.admission.bytes);
    if (!value || !load.admitted_for_use)
        end_admission(cache, &load.admission, value != NULL);
    if (value) {
        *value = (struct cached){.cost = value->cost,
                                 .cache = cache,
                                 .key = *key,
                                 .admission = load.admission,
                                 .references = 1 + load.waiters};
        value->admission.users = value->references;
        table_add(cache, value);
        cache->used += (int64_t)value->cost;
    } else {
        load.abandoned = req->error.code == ETIMEDOUT || request_is_cancelled(req);
    }
    load.value = value;
    load.done = true;
    condition_broadcast(&load.changed);
    while (load.waiters)
        condition_wait(&load.changed, &cache->lock);
    return value;
}

void *cache_get(struct request *req, struct cache *cache, const struct cache_key *key,
                void *context)
{
    struct cached *value = NULL;
    mutex_lock(&cache->lock);
    for (bool again = true; again;) {
        again = false;
        value = find(cache, key);
        if (value)
            break;
        struct cache_load *load = find_load(cache, key);
        if (load)
            value = await_load(req, cache, load, &again);
        else
            value = load_value(req, cache, key, context);
    }
    trim_and_unlock(cache);
    return value;
}

void *cache_peek(struct cache *cache, const struct cache_key *key)
{
    mutex_lock(&cache->lock);
    struct cached *value = find(cache, key);
    mutex_unlock(&cache->lock);
    return value;
}

void *cache_retain(void *value)
{
    struct cached *entry = value;
    mutex_lock(&entry->cache->lock);
    assert(entry->references > 0);
    entry->references++;
    mutex_unlock(&entry->cache->lock);
    return value;
}

void cache_release(void *value)
{
    struct cached *entry = value;
    if (!entry)
        return;
    struct cache *cache = entry->cache;
    mutex_lock(&cache->lock);
    assert(entry->references > 0);
    if (entry->admission.gate && --entry->admission.users == 0)
        end_admission(cache, &entry->admission, true);
    if (--entry->references == 0) {
        if (entry->findable)
            idle_add(cache, entry);
        else
            destroy(cache, entry);
    }
    trim_and_unlock(cache);
}

void cache_forget(void *value)
{
    struct cached *entry = value;
    mutex_lock(&entry->cache->lock);
    if (entry->findable)
        table_remove(entry->cache, entry);
    mutex_unlock(&entry->cache->lock);
}

void cache_charge(struct cache *cache, int64_t bytes)
{
    mutex_lock(&cache->lock);
    cache->used += bytes;
    if (bytes > 0)
        trim_and_unlock(cache);
    else
        mutex_unlock(&cache->lock);
}

static bool has_room(const struct cache *cache, const struct cache_gate *gate, int64_t bytes)
{
    return gate->held == 0 || gate->held + bytes <= cache->limit / 2;
}

/* Waits for the first place and for room, but in that place no longer than `standstill` after the
 * queue's last move. */
static bool await_turn(struct request *req, struct cache *cache, struct cache_gate *gate,
                       int64_t bytes, int64_t standstill)
{
    struct queue *queue = &gate->queue;
    if (!queue->first && has_room(cache, gate, bytes))
        return true;
    struct queue_place place;
    queue_join(req, queue, &place);
    bool ok = true;
    while (ok && !queue_is_first(queue, &place))
        ok = queue_wait(req, queue, &place, &cache->lock);
    int64_t first_since = clock_now();
    while (ok && !has_room(cache, gate, bytes)) {
        if (clock_now() - max64(first_since, queue->moved_at) >= standstill)
            break;
        ok = queue_wait(req, queue, &place, &cache->lock);
    }
    queue_leave(queue, &place);
    if (!ok && req->error.code == ETIMEDOUT)
        error_format(&req->error, ETIMEDOUT,
                     "no memory came free by the deadline (option memory=)");
    return ok;
}

static bool reserve(struct request *req, struct cache *cache, struct cache_gate *gate,
                    int64_t bytes)
{
    assert(bytes >= 0);
    mutex_lock(&cache->lock);
    bool ok = await_turn(req, cache, gate, bytes, INT64_MAX);
    if (ok) {
        gate->held += bytes;
        add_reserved(cache, bytes);
    }
    trim_and_unlock(cache);
    return ok;
}

static void unreserve(struct cache *cache, struct cache_gate *gate, int64_t bytes, bool succeeded)
{
    mutex_lock(&cache->lock);
    add_reserved(cache, -bytes);
    leave_gate(gate, bytes, succeeded);
    mutex_unlock(&cache->lock);
}

bool cache_reserve(struct request *req, struct cache *cache, int64_t bytes)
{
    return reserve(req, cache, &cache->gates[GATE_TRANSFERS], bytes);
}

void cache_unreserve(struct cache *cache, int64_t bytes)
{
    unreserve(cache, &cache->gates[GATE_TRANSFERS], bytes, false);
}

void cache_note_transfer(struct cache *cache)
{
    cache->gates[GATE_TRANSFERS].queue.moved_at = clock_now();
}

bool cache_reserve_scratch(struct request *req, struct cache *cache, int64_t bytes)
{
    if (bytes < CACHE_LARGE)
        return true;
    return reserve(req, cache, &cache->gates[GATE_SCRATCH], bytes);
}

void cache_unreserve_scratch(struct cache *cache, int64_t bytes)
{
    if (bytes >= CACHE_LARGE)
        unreserve(cache, &cache->gates[GATE_SCRATCH], bytes, true);
}

/* The innermost load that the request works for. The newest loads come first in the list. */
static struct cache_load *load_of(const struct cache *cache, const struct request *req,
                                  bool only_admitted)
{
    for (; req; req = req->parent)
        for (struct cache_load *load = LIST_FIRST(&cache->loads); load;
             load = LIST_NEXT(load, link))
            if (load->request == req && (load->admission.gate || !only_admitted))
                return load;
    return NULL;
}

static bool admit(struct request *req, struct cache *cache, struct cache_load *load,
                  struct cache_need need)
{
    struct cache_gate *gate = &cache->gates[need.remote ? GATE_REMOTE_LOADS : GATE_LOCAL_LOADS];
    if (!load_of(cache, req, true)) {
        int64_t standstill = min64(LONGEST_STANDSTILL, request_patience(req).left / 2);
        if (!await_turn(req, cache, gate, need.bytes, standstill))
            return false;
    }
    struct cache_admission *admission = &load->admission;
    if (!admission->gate)
        *admission = (struct cache_admission){.gate = gate, .forks = cache->forks};
    int64_t more = max64(need.bytes - admission->bytes, 0);
    admission->bytes += more;
    admission->gate->held += more;
    add_reserved(cache, more);
    load->admitted_for_use |= need.for_use;
    return true;
}

/* The value that is coming will be the newest of its class, so the present one need not stay. */
static void make_way(struct cache *cache, enum cache_class class)
{
    struct idle_values *idle = &cache->idle[class];
    while (cache->used > cache->limit) {
        struct cached *victim = choose_victim(cache);
        if (!victim)
            victim = TAILQ_FIRST(&idle->values);
        if (!victim)
            break;
        evict(cache, victim);
    }
}

bool cache_admit(struct request *req, struct cache *cache, struct cache_need need)
{
    if (need.bytes < CACHE_LARGE)
        return true;
    mutex_lock(&cache->lock);
    struct cache_load *load = load_of(cache, req, false);
    bool ok = true;
    if (load)
        ok = admit(req, cache, load, need);
    if (load && ok && need.for_use)
        make_way(cache, load->key->kind->class);
    trim_and_unlock(cache);
    return ok;
}

void cache_note_use(const void *value)
{
    const struct cached *entry = value;
    mutex_lock(&entry->cache->lock);
    if (entry->admission.gate)
        entry->admission.gate->queue.moved_at = clock_now();
    mutex_unlock(&entry->cache->lock);
}

int64_t cache_limit(const struct cache *cache)
{
    return cache->limit;
}

struct cache_stats cache_stats(struct cache *cache)
{
    mutex_lock(&cache->lock);
    struct cache_stats stats = {cache->hits, cache->misses, cache->used, cache->limit};
    mutex_unlock(&cache->lock);
    return stats;
}
