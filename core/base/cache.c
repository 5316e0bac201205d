#include "core/base/cache.h"

#include "core/base/deadline.h"
#include "core/base/numbers.h"

#include <stdlib.h>

#define OUTPUT_LIFE SECONDS(2)
enum { FIRST_BUCKETS = 256 };

/* A load under way. It lives on the loader's stack until the last waiter has left. */
struct flight {
    const struct cache_key *key;
    struct flight *next;
    pthread_cond_t changed;
    unsigned waiters;
    bool done;
    struct cached *value;
    const struct error *error;
};

/* The values of one class that nobody holds. */
struct idle {
    struct cached *oldest, *newest;
    int64_t cost;
};

struct cache {
    pthread_mutex_t lock;
    pthread_cond_t unreserved;
    struct cached **buckets;
    size_t bucket_count, count;
    struct idle idle[CACHE_CLASSES];
    struct flight *flights;
    int64_t limit, used, reserved, hits, misses;
};

static bool key_equal(const struct cache_key *a, const struct cache_key *b)
{
    return a->kind == b->kind && digest_equal(a->id, b->id) &&
           memcmp(a->numbers, b->numbers, sizeof a->numbers) == 0;
}

static struct cached **bucket_of(const struct cache *cache, const struct cache_key *key)
{
    uint64_t hash = key->id.words[0] ^ (uintptr_t)key->kind;
    for (size_t i = 0; i < COUNT_OF(key->numbers); i++) {
        hash = (hash ^ (uint64_t)key->numbers[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return &cache->buckets[hash & (cache->bucket_count - 1)];
}

static void chain(struct cache *cache, struct cached *value)
{
    struct cached **bucket = bucket_of(cache, &value->key);
    value->chain = *bucket;
    *bucket = value;
}

static void unchain(struct cache *cache, struct cached *value)
{
    struct cached **link = bucket_of(cache, &value->key);
    while (*link != value)
        link = &(*link)->chain;
    *link = value->chain;
    value->findable = false;
    cache->count--;
}

/* Without memory for more buckets, the chains just grow longer. */
static void grow_buckets(struct cache *cache)
{
    struct cached **old = cache->buckets;
    size_t old_count = cache->bucket_count;
    struct cached **buckets = calloc(old_count * 2, sizeof(struct cached *));
    if (!buckets)
        return;
    cache->buckets = buckets;
    cache->bucket_count *= 2;
    for (size_t i = 0; i < old_count; i++)
        for (struct cached *value = old[i], *next; value; value = next) {
            next = value->chain;
            chain(cache, value);
        }
    free(old);
}

static void idle_add(struct cache *cache, struct cached *value)
{
    struct idle *idle = &cache->idle[value->key.kind->class];
    value->older = idle->newest;
    value->newer = NULL;
    *(idle->newest ? &idle->newest->newer : &idle->oldest) = value;
    idle->newest = value;
    idle->cost += (int64_t)value->cost;
    if (value->key.kind->class == CACHE_OUTPUT)
        value->released_at = clock_now();
}

static void idle_remove(struct cache *cache, struct cached *value)
{
    struct idle *idle = &cache->idle[value->key.kind->class];
    *(value->older ? &value->older->newer : &idle->oldest) = value->newer;
    *(value->newer ? &value->newer->older : &idle->newest) = value->older;
    idle->cost -= (int64_t)value->cost;
}

/* The newest value of a class always stays: were it larger than the budget, each small read of it
 * would otherwise load it again. */
static struct cached *choose_victim(const struct cache *cache)
{
    const struct idle *metadata = &cache->idle[CACHE_METADATA];
    const struct idle *payload = &cache->idle[CACHE_PAYLOAD];
    const struct idle *output = &cache->idle[CACHE_OUTPUT];
    if (output->oldest && clock_now() - output->oldest->released_at > OUTPUT_LIFE)
        return output->oldest;
    const struct idle *order[] = {payload->cost > cache->limit / 4 ? payload : metadata, metadata,
                                  payload, output};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (order[i]->oldest != order[i]->newest)
            return order[i]->oldest;
    return NULL;
}

/* Destroying a value can release others, so the lock is dropped for it. */
static void destroy(struct cache *cache, struct cached *value)
{
    cache->used -= (int64_t)value->cost;
    pthread_mutex_unlock(&cache->lock);
    value->key.kind->destroy(value);
    pthread_mutex_lock(&cache->lock);
}

static void evict(struct cache *cache, struct cached *value)
{
    idle_remove(cache, value);
    unchain(cache, value);
    destroy(cache, value);
}

static void trim_and_unlock(struct cache *cache)
{
    struct cached *victim;
    while (cache->used > cache->limit && (victim = choose_victim(cache)))
        evict(cache, victim);
    pthread_mutex_unlock(&cache->lock);
}

struct cache *cache_new(int64_t limit, struct error *err)
{
    struct cache *cache = allocate(1, sizeof *cache, err);
    struct cached **buckets = allocate(FIRST_BUCKETS, sizeof(struct cached *), err);
    if (!cache || !buckets) {
        free(cache);
        free(buckets);
        return NULL;
    }
    *cache = (struct cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .unreserved = PTHREAD_COND_INITIALIZER,
                            .buckets = buckets,
                            .bucket_count = FIRST_BUCKETS,
                            .limit = limit};
    return cache;
}

static struct cached *any_idle(const struct cache *cache)
{
    for (size_t i = 0; i < CACHE_CLASSES; i++)
        if (cache->idle[i].oldest)
            return cache->idle[i].oldest;
    return NULL;
}

void cache_free(struct cache *cache)
{
    if (!cache)
        return;
    pthread_mutex_lock(&cache->lock);
    for (struct cached *value; (value = any_idle(cache));)
        evict(cache, value);
    pthread_mutex_unlock(&cache->lock);
    free(cache->buckets);
    free(cache);
}

static struct cached *find(struct cache *cache, const struct cache_key *key)
{
    struct cached *value = *bucket_of(cache, key);
    while (value && !key_equal(&value->key, key))
        value = value->chain;
    if (!value)
        return NULL;
    if (value->references++ == 0)
        idle_remove(cache, value);
    cache->hits++;
    return value;
}

static struct cached *await(struct cache *cache, struct flight *flight, struct error *err)
{
    flight->waiters++;
    while (!flight->done && wait_until(&flight->changed, &cache->lock, deadline_get())) {
    }
    struct cached *value = flight->value;
    if (value)
        cache->hits++;
    else if (flight->done)
        *err = *flight->error;
    else
        error_set(err, ETIMEDOUT, "no answer by the deadline (option timeout=)");
    if (--flight->waiters == 0)
        pthread_cond_broadcast(&flight->changed);
    return value;
}

static struct cached *load(struct cache *cache, const struct cache_key *key, void *context,
                           struct error *err)
{
    struct flight flight = {
        .key = key, .next = cache->flights, .changed = PTHREAD_COND_INITIALIZER, .error = err};
    cache->flights = &flight;
    cache->misses++;
    pthread_mutex_unlock(&cache->lock);
    struct cached *value = key->kind->load(context, err);
    pthread_mutex_lock(&cache->lock);

    struct flight **link = &cache->flights;
    while (*link != &flight)
        link = &(*link)->next;
    *link = flight.next;
    if (value) {
        *value = (struct cached){.cost = value->cost,
                                 .cache = cache,
                                 .key = *key,
                                 .references = 1 + flight.waiters,
                                 .findable = true};
        if (++cache->count > cache->bucket_count)
            grow_buckets(cache);
        chain(cache, value);
        cache->used += (int64_t)value->cost;
    }
    flight.value = value;
    flight.done = true;
    pthread_cond_broadcast(&flight.changed);
    while (flight.waiters)
        pthread_cond_wait(&flight.changed, &cache->lock);
    pthread_cond_destroy(&flight.changed);
    return value;
}

void *cache_get(struct cache *cache, const struct cache_key *key, void *context, struct error *err)
{
    pthread_mutex_lock(&cache->lock);
    struct cached *value;
    while (!(value = find(cache, key))) {
        struct flight *flight = cache->flights;
        while (flight && !key_equal(flight->key, key))
            flight = flight->next;
        value = flight ? await(cache, flight, err) : load(cache, key, context, err);
        /* Another request's deadline is not ours: with time left, load it ourselves. */
        bool again = flight && !value && err->code == ETIMEDOUT && clock_now() < deadline_get();
        if (!again)
            break;
    }
    trim_and_unlock(cache);
    return value;
}

void *cache_peek(struct cache *cache, const struct cache_key *key)
{
    pthread_mutex_lock(&cache->lock);
    struct cached *value = find(cache, key);
    pthread_mutex_unlock(&cache->lock);
    return value;
}

void *cache_retain(void *value)
{
    struct cached *entry = value;
    pthread_mutex_lock(&entry->cache->lock);
    entry->references++;
    pthread_mutex_unlock(&entry->cache->lock);
    return value;
}

void cache_release(void *value)
{
    struct cached *entry = value;
    if (!entry)
        return;
    struct cache *cache = entry->cache;
    pthread_mutex_lock(&cache->lock);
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
    pthread_mutex_lock(&entry->cache->lock);
    if (entry->findable)
        unchain(entry->cache, entry);
    pthread_mutex_unlock(&entry->cache->lock);
}

void cache_charge(struct cache *cache, int64_t bytes)
{
    pthread_mutex_lock(&cache->lock);
    cache->used += bytes;
    if (bytes > 0)
        trim_and_unlock(cache);
    else
        pthread_mutex_unlock(&cache->lock);
}

bool cache_reserve(struct cache *cache, int64_t bytes, struct error *err)
{
    pthread_mutex_lock(&cache->lock);
    while (cache->reserved && cache->reserved + bytes > cache->limit / 2)
        if (!wait_until(&cache->unreserved, &cache->lock, deadline_get())) {
            pthread_mutex_unlock(&cache->lock);
            return error_set(err, ETIMEDOUT,
                             "no memory came free by the deadline (option memory=)");
        }
    cache->reserved += bytes;
    cache->used += bytes;
    trim_and_unlock(cache);
    return true;
}

void cache_unreserve(struct cache *cache, int64_t bytes)
{
    pthread_mutex_lock(&cache->lock);
    cache->reserved -= bytes;
    cache->used -= bytes;
    pthread_cond_broadcast(&cache->unreserved);
    pthread_mutex_unlock(&cache->lock);
}

int64_t cache_limit(const struct cache *cache)
{
    return cache->limit;
}

struct cache_stats cache_stats(struct cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    struct cache_stats stats = {cache->hits, cache->misses, cache->used, cache->limit};
    pthread_mutex_unlock(&cache->lock);
    return stats;
}
