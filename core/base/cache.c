#include "core/base/cache.h"

#include "core/base/numbers.h"

#include <assert.h>
#include <stdlib.h>

#define OUTPUT_LIFE SECONDS(2)

/* A load under way. It lives on the loader's stack until the last waiter has left. */
struct cache_load {
    const struct cache_key *key;
    LIST_ENTRY(cache_load) link;
    struct condition changed;
    unsigned waiters;
    bool done;
    bool abandoned; /* it failed for reasons of the loader's own request */
    struct cached *value;
    const struct error *error;
};

/* The values of one class that nobody holds, the oldest first. */
struct idle_values {
    TAILQ_HEAD(cached_queue, cached) values;
    int64_t cost;
};

struct cache {
    pthread_mutex_t lock;
    struct condition unreserved;
    struct cached *table;
    struct idle_values idle[CACHE_CLASSES];
    LIST_HEAD(, cache_load) loads;
    int64_t limit, used, reserved, hits, misses;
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

/* The newest value of a class always stays: were it larger than the budget, each small read of it
 * would otherwise load it again. */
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
        if (oldest && TAILQ_NEXT(oldest, idle_link))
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

static void forget_work(void *context)
{
    struct cache *cache = context;
    LIST_INIT(&cache->loads);
    cache->unreserved = (struct condition){0};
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
    while (!load->done)
        if (!request_wait(req, &load->changed, &cache->lock))
            break;
    struct cached *value = load->value;
    if (value) {
        cache->hits++;
    } else if (!load->done) {
        if (req->error.code == ETIMEDOUT)
            error_format(&req->error, ETIMEDOUT, "no answer by the deadline (option timeout=)");
    } else if (load->abandoned) {
        *again = request_check(req);
        if (!request_is_cancelled(req) && load->error->code == ETIMEDOUT)
            req->error = *load->error;
    } else {
        req->error = *load->error;
    }
    if (--load->waiters == 0)
        condition_broadcast(&load->changed);
    return value;
}

static struct cached *load_value(struct request *req, struct cache *cache,
                                 const struct cache_key *key, void *context)
{
    struct cache_load load = {.key = key, .error = &req->error};
    LIST_INSERT_HEAD(&cache->loads, &load, link);
    cache->misses++;
    mutex_unlock(&cache->lock);
    struct cached *value = key->kind->load(req, context);
    mutex_lock(&cache->lock);

    LIST_REMOVE(&load, link);
    if (value) {
        *value = (struct cached){
            .cost = value->cost, .cache = cache, .key = *key, .references = 1 + load.waiters};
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

bool cache_reserve(struct request *req, struct cache *cache, int64_t bytes)
{
    assert(bytes >= 0);
    mutex_lock(&cache->lock);
    while (cache->reserved && cache->reserved + bytes > cache->limit / 2) {
        if (request_wait(req, &cache->unreserved, &cache->lock))
            continue;
        mutex_unlock(&cache->lock);
        if (req->error.code != ETIMEDOUT)
            return false;
        return error_set(&req->error, ETIMEDOUT,
                         "no memory came free by the deadline (option memory=)");
    }
    cache->reserved += bytes;
    cache->used += bytes;
    trim_and_unlock(cache);
    return true;
}

void cache_unreserve(struct cache *cache, int64_t bytes)
{
    mutex_lock(&cache->lock);
    assert(bytes <= cache->reserved);
    cache->reserved -= bytes;
    cache->used -= bytes;
    condition_broadcast(&cache->unreserved);
    mutex_unlock(&cache->lock);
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
