#include "core/io/range_cache.h"

#include "core/base/request.h"
#include "core/io/backing.h"
#include "core/io/disk_cache.h"
#include "core/io/reservation.h"

#include <stdlib.h>

/* A claim, its node in the tree, and what malloc adds to both. */
enum { CLAIM_COST = sizeof(struct claim) + 64 };

/* Besides its bytes: libcurl's buffer, and the stacks and replies of the threads that wait. */
#define TRANSFER_COST KIB(448)

struct range_cache {
    struct claims claims;
};

struct span {
    struct cached cached;
    struct claim *claim;
    uint8_t bytes[];
};

struct loading {
    struct source *source;
    struct claim *claim;
    const uint8_t *ready; /* the claim's bytes, if they are at hand */
};

struct range_cache *range_cache_new(struct error *err)
{
    struct range_cache *spans = allocate(1, sizeof *spans, err);
    if (spans)
        spans->claims = (struct claims){.lock = PTHREAD_MUTEX_INITIALIZER};
    return spans;
}

void range_cache_free(struct range_cache *spans)
{
    free(spans);
}

static struct claims *claims_of(const struct source *source)
{
    return &source->io->spans->claims;
}

static bool read_through_shelf(struct request *req, struct source *source, struct range range,
                               uint8_t *out)
{
    struct io *io = source->io;
    if (!io->options.disk_cache || !backing_of(source)->persistent)
        return source_read(req, source, range, out);
    struct range rest = disk_cache_get_ends(io->payload, source->id, range, out);
    io->disk_hits += range_length(rest) < range_length(range);
    out += rest.start - range.start;
    if (!source_read(req, source, rest, out))
        return false;
    disk_cache_put_range(req, io->payload, source->id, rest, out);
    return true;
}

static struct span *make_span(struct request *req, const struct loading *loading)
{
    struct range range = loading->claim->range;
    size_t size = (size_t)range_length(range);
    struct span *span = malloc(sizeof *span + size);
    if (!span) {
        error_memory(&req->error);
        return NULL;
    }
    if (loading->ready) {
        memcpy(span->bytes, loading->ready, size);
    } else if (!read_through_shelf(req, loading->source, range, span->bytes)) {
        free(span);
        return NULL;
    }
    span->cached.cost = sizeof *span + size + CLAIM_COST;
    span->claim = claim_retain(loading->claim);
    return span;
}

static void *load_span(struct request *req, void *context)
{
    const struct loading *loading = context;
    if (loading->ready)
        return make_span(req, loading);
    struct io *io = loading->source->io;
    int64_t size = range_length(loading->claim->range) + TRANSFER_COST;
    if (!cache_reserve(req, io->cache, size))
        return NULL;
    struct span *span = request_check(req) ? make_span(req, loading) : NULL;
    cache_unreserve(io->cache, size);
    return span;
}

static void destroy_span(void *value)
{
    struct span *span = value;
    claim_release(span->claim);
    free(span);
}

static struct cache_key key_of(const struct claim *claim)
{
    static const struct cache_kind kind = {CACHE_PAYLOAD, load_span, destroy_span};
    return (struct cache_key){&kind, claim->id, {claim->serial}};
}

/* Releases the claim. */
static struct span *get_span(struct request *req, struct loading *loading)
{
    struct cache_key key = key_of(loading->claim);
    struct span *span = cache_get(req, loading->source->io->cache, &key, loading);
    claim_release(loading->claim);
    return span;
}

/* Copies what `span` has of `range`, whose bytes go to `out`, and returns that part. */
static struct range copy_overlap(const struct span *span, struct range range, uint8_t *out)
{
    struct range held = span->claim->range;
    struct range part = range_overlap(held, range);
    memcpy(out + (part.start - range.start), span->bytes + (part.start - held.start),
           (size_t)range_length(part));
    return part;
}

int64_t range_cache_first_missing(struct source *source, struct range range)
{
    return claims_first_gap(claims_of(source), source->id, range).start;
}

static bool hold(struct request *req, struct span_reader *reader, int64_t position,
                 struct range wanted)
{
    struct source *source = reader->source;
    const struct span *held = reader->held;
    if (held && held->claim->range.start <= position && position < held->claim->range.end)
        return true;
    range_cache_end_reading(reader);
    struct claim *claim =
        claims_cover(claims_of(source), source->id, position, wanted, &req->error);
    if (claim)
        reader->held = get_span(req, &(struct loading){source, claim});
    return reader->held != NULL;
}

bool range_cache_read(struct request *req, struct span_reader *reader, struct range range,
                      struct range wanted, void *out)
{
    for (struct range rest = range; rest.start < rest.end;) {
        if (!hold(req, reader, rest.start, wanted))
            return false;
        uint8_t *to = (uint8_t *)out + (rest.start - range.start);
        rest.start = copy_overlap(reader->held, rest, to).end;
    }
    return true;
}

void range_cache_end_reading(struct span_reader *reader)
{
    cache_release(reader->held);
    reader->held = NULL;
}

/* A failure here is left for the reader who needs the bytes to meet and report. */
static void prefetch(struct request *req, void *argument)
{
    struct loading *loading = argument;
    request_renew(req, loading->source->io->options.timeout);
    cache_release(get_span(req, loading));
    source_release(loading->source);
    free(loading);
}

/* Takes over the claim. */
static bool start_prefetch(struct source *source, struct claim *claim)
{
    struct loading *loading = malloc(sizeof *loading);
    if (loading) {
        *loading = (struct loading){source_retain(source), claim};
        if (pool_try(source->io->pool, prefetch, loading))
            return true;
        source_release(source);
    }
    free(loading);
    claim_release(claim);
    return false;
}

void range_cache_prefetch(struct source *source, struct range range, int64_t chunk)
{
    for (struct claim *claim;
         (claim = claims_take_gap(claims_of(source), source->id, range, chunk));) {
        range.start = claim->range.end;
        if (!start_prefetch(source, claim))
            return;
    }
}

static struct span *peek_span(struct source *source, int64_t position)
{
    struct claim *claim = claims_find(claims_of(source), source->id, position);
    if (!claim)
        return NULL;
    struct cache_key key = key_of(claim);
    claim_release(claim);
    return cache_peek(source->io->cache, &key);
}

struct range range_cache_get_ends(struct source *source, struct range range, void *out)
{
    struct range rest = range;
    struct span *span;
    for (; rest.start < rest.end && (span = peek_span(source, rest.start)); cache_release(span))
        rest.start = copy_overlap(span, range, out).end;
    for (; rest.start < rest.end && (span = peek_span(source, rest.end - 1)); cache_release(span))
        rest.end = max64(rest.start, copy_overlap(span, range, out).start);
    return rest;
}

void range_cache_add(struct request *req, struct source *source, struct range range,
                     const void *data)
{
    struct range rest = range;
    for (struct claim *claim;
         (claim = claims_take_gap(claims_of(source), source->id, rest, INT64_MAX));) {
        const uint8_t *ready = (const uint8_t *)data + (claim->range.start - range.start);
        rest.start = claim->range.end;
        cache_release(get_span(req, &(struct loading){source, claim, ready}));
    }
}
