#include "core/storage/pins.h"

#include "core/base/text.h"
#include "core/io/read.h"
#include "core/storage/storage.h"

#include <stdlib.h>

/* Shards grow one at a time, so that growing takes neither long nor much memory. */
enum { SHARDS = 256, FIRST_CAPACITY = 8 };

/* From the lookup of a file to that of a name inside it, on one walk along a path. */
#define GUESS_LIFE SECONDS(1)

/* Hashes. That of the URI is in halves, which saves padding. A version of 0 marks a free slot. */
struct pin {
    uint32_t uri[2];
    uint32_t version;
};

/* Open addressing with linear probing. */
struct pin_shard {
    struct pin *slots;
    size_t count, capacity;
};

struct pins {
    struct source_gate gate;
    struct io *io;
    pthread_mutex_t lock;
    struct pin_shard shards[SHARDS];
};

static uint64_t mix(uint64_t value)
{
    value *= UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 32;
}

static uint32_t version_hash(const struct source *source)
{
    if (!source->persistent)
        return (uint32_t)source->id.words[0];
    /* A store may quote an ETag in its headers and not in its listings. */
    uint64_t hash = mix((uint64_t)source->version.size);
    for (const char *at = source->version.tag; *at; at++)
        if (*at != '"')
            hash = mix(hash ^ (uint8_t)*at);
    return (uint32_t)hash;
}

static struct pin pin_of(const struct source *source)
{
    uint64_t uri = mix(text_hash(source->uri, 0));
    uint32_t version = version_hash(source);
    return (struct pin){{(uint32_t)uri, (uint32_t)(uri >> 32)}, version ? version : 1};
}

static struct pin_shard *shard_of(struct pins *pins, struct pin pin)
{
    return &pins->shards[pin.uri[0] % SHARDS];
}

/* The slot of that URI, or the free one where it belongs. */
static struct pin *slot_of(const struct pin_shard *shard, struct pin pin)
{
    for (size_t i = pin.uri[1] % shard->capacity;; i = (i + 1) % shard->capacity) {
        struct pin *slot = &shard->slots[i];
        if (!slot->version || (slot->uri[0] == pin.uri[0] && slot->uri[1] == pin.uri[1]))
            return slot;
    }
}

/* 0 if the URI is not pinned. */
static uint32_t version_in(const struct pin_shard *shard, struct pin pin)
{
    return shard->capacity ? slot_of(shard, pin)->version : 0;
}

static uint32_t pinned_version(struct pins *pins, struct pin pin)
{
    mutex_lock(&pins->lock);
    uint32_t version = version_in(shard_of(pins, pin), pin);
    mutex_unlock(&pins->lock);
    return version;
}

static bool grow(struct pin_shard *shard, struct error *err)
{
    struct pin_shard larger = *shard;
    larger.capacity += FIRST_CAPACITY + shard->capacity / 4;
    larger.slots = allocate(larger.capacity, sizeof *larger.slots, err);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < shard->capacity; i++)
        if (shard->slots[i].version)
            *slot_of(&larger, shard->slots[i]) = shard->slots[i];
    free(shard->slots);
    *shard = larger;
    return true;
}

static bool insert(struct pin_shard *shard, struct pin pin, struct error *err)
{
    uint32_t pinned = version_in(shard, pin);
    if (pinned == pin.version)
        return true;
    if (pinned)
        return error_set(err, ESTALE, "the file has changed since it was opened");
    if (shard->count >= shard->capacity / 8 * 7) {
        if (!grow(shard, err))
            return false;
    }
    *slot_of(shard, pin) = pin;
    shard->count++;
    return true;
}

bool pins_add(struct pins *pins, const struct source *source, struct error *err)
{
    struct pin pin = pin_of(source);
    struct pin_shard *shard = shard_of(pins, pin);
    mutex_lock(&pins->lock);
    size_t before = shard->capacity;
    bool ok = insert(shard, pin, err);
    size_t added = shard->capacity - before;
    mutex_unlock(&pins->lock);
    if (added)
        cache_charge(pins->io->cache, (int64_t)(added * sizeof pin));
    return ok;
}

bool pins_refuse(struct pins *pins, const struct source *source)
{
    struct pin pin = pin_of(source);
    uint32_t pinned = pinned_version(pins, pin);
    return pinned && pinned != pin.version;
}

bool pins_guard(struct pins *pins, struct source *source, struct error *err)
{
    source->gate = &pins->gate;
    if (!source_is_open(source))
        return true;
    struct pin pin = pin_of(source);
    if (pinned_version(pins, pin) == pin.version)
        return true;
    if (!source_close(source))
        return pins_add(pins, source, err);
    source->guess_until = clock_now() + GUESS_LIFE;
    return true;
}

void pins_doubt(struct source *source)
{
    source->guess_until = 0;
}

/* Reads, at the version that a closed source had, the edge that its opener is about to read. That
 * is ESTALE if the version is out of date, unless the edge is cached. */
static bool confirm(struct request *req, const struct source *source, enum source_edge edge)
{
    struct source *listed = source_new(source->io, source->uri, &source->version, &req->error);
    if (!listed)
        return false;
    int64_t start = edge == SOURCE_HEAD ? 0 : source->version.size - 1;
    struct range range = {start, start + 1};
    uint8_t byte;
    bool ok = region_read_range(req, region_of(listed), &hint_metadata, range, &byte);
    source_release(listed);
    return ok;
}

/* What the check loads stays in the cache, under the identity that both sources have. */
static bool check_version(struct request *req, const struct source *source,
                          const struct source_check *check)
{
    struct source *stand_in = source_new(source->io, source->uri, &source->version, &req->error);
    if (!stand_in)
        return false;
    bool ok = check->run(req, stand_in, check->context);
    source_release(stand_in);
    return ok;
}

static bool pin_if_usable(struct request *req, struct pins *pins, const struct source *source,
                          const struct source_check *check)
{
    if (check && !pinned_version(pins, pin_of(source))) {
        if (!check_version(req, source, check))
            return false;
    }
    return pins_add(pins, source, &req->error);
}

static bool may_guess(struct pins *pins, const struct source *source)
{
    return clock_now() < source->guess_until && source->remote && source->version.size > 0 &&
           !pins_refuse(pins, source);
}

static bool open_pinned(struct request *req, struct source_gate *gate, struct source *source,
                        enum source_edge edge, const struct source_check *check)
{
    struct pins *pins = (struct pins *)gate;
    if (may_guess(pins, source)) {
        pins_doubt(source);
        bool ok = confirm(req, source, edge);
        if (ok)
            ok = pin_if_usable(req, pins, source, check);
        if (ok || (req->error.code != ESTALE && !error_is_permanent(&req->error)))
            return ok;
    }
    if (source->ops->open(req, source, edge))
        return pin_if_usable(req, pins, source, check);
    if (req->error.code == ENOENT && pinned_version(pins, pin_of(source))) {
        req->error.code = ESTALE;
        error_prefix(&req->error, "removed since it was opened");
    }
    return false;
}

struct pins *pins_new(struct io *io, struct error *err)
{
    struct pins *pins = allocate(1, sizeof *pins, err);
    if (!pins)
        return NULL;
    pins->gate.open = open_pinned;
    pins->io = io;
    return pins;
}

void pins_free(struct pins *pins)
{
    if (!pins)
        return;
    for (size_t i = 0; i < SHARDS; i++) {
        cache_charge(pins->io->cache, -(int64_t)(pins->shards[i].capacity * sizeof(struct pin)));
        free(pins->shards[i].slots);
    }
    free(pins);
}
