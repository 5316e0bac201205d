#include "core/io/range_cache.h"

#include "core/io/disk_cache.h"
#include "core/io/reservation.h"

#include <assert.h>
#include <stdlib.h>

/* A reservation, its node in the tree, and what malloc adds to both. */
enum { RESERVATION_COST = sizeof(struct reservation) + 64 };

/* Besides its bytes: the client's buffer, and the stacks and replies of the threads that wait. */
#define TRANSFER_COST KIB(448)

struct range_cache {
    struct reservations reservations;
};

struct span {
    struct cached cached;
    struct reservation *reservation;
    uint8_t bytes[];
};

struct span_load {
    struct source *source;
    struct reservation *reservation;
    const uint8_t *ready; /* the reservation's bytes, if they are at hand */
};

struct range_cache *range_cache_new(struct error *err)
{
    return allocate(1, sizeof(struct range_cache), err);
}

void range_cache_free(struct range_cache *ranges)
{
    free(ranges);
}

static struct reservations *table_of(const struct source *source)
{
    return &source->io->ranges->reservations;
}

static bool fetch(struct request *req, struct source *source, struct range range, void *out)
{
    assert(0 <= range.start && range.start <= range.end && range.end <= source->version.size);
    return source->ops->read(req, source, 0, &(struct piece){range, out}, 1);
}

static bool read_through_disk(struct request *req, struct source *source, struct range range,
                              uint8_t *out)
{
    struct io *io = source->io;
    if (!io->options.disk_cache || !source->persistent)
        return fetch(req, source, range, out);
    struct range rest = disk_cache_get_ends(io->payload, source->id, range, out);
    if (range_length(rest) < range_length(range))
        io->disk_hits++;
    out += rest.start - range.start;
    if (!fetch(req, source, rest, out))
        return false;
    disk_cache_put_range(req, io->payload, source->id, rest, out);
    return true;
}

static struct span *make_span(struct request *req, const struct span_load *load)
{
    struct range range = load->reservation->range;
    size_t size = (size_t)range_length(range);
    struct span *span = malloc(sizeof *span + size);
    if (!span) {
        error_memory(&req->error);
        return NULL;
    }
    if (load->ready) {
        memcpy(span->bytes, load->ready, size);
    } else if (!read_through_disk(req, load->source, range, span->bytes)) {
        free(span);
        return NULL;
    }
    span->cached.cost = sizeof *span + size + RESERVATION_COST;
    span->reservation = reservation_retain(load->reservation);
    return span;
}

static void *load_span(struct request *req, void *context)
{
    const struct span_load *load = context;
    if (load->ready)
        return make_span(req, load);
    struct cache *cache = load->source->io->cache;
    int64_t size = range_length(load->reservation->range) + TRANSFER_COST;
    if (!cache_reserve(req, cache, size))
        return NULL;
    struct span *span = NULL;
    if (request_check(req))
        span = make_span(req, load);
    if (span)
        cache_note_transfer(cache);
    cache_unreserve(cache, size);
    return span;
}

static void destroy_span(void *value)
{
    struct span *span = value;
    reservation_release(span->reservation);
    free(span);
}

static struct cache_key key_of(const struct reservation *reservation)
{
    static const struct cache_kind kind = {CACHE_PAYLOAD, load_span, destroy_span};
    return (struct cache_key){&kind, reservation->id, {reservation->serial}};
}

/* Releases the reservation. */
static struct span *get_span(struct request *req, struct span_load *load)
{
    struct cache_key key = key_of(load->reservation);
    struct span *span = cache_get(req, load->source->io->cache, &key, load);
    reservation_release(load->reservation);
    return span;
}

/* Copies what `span` has of `range`, whose bytes go to `out`, and returns that part. */
static struct range copy_overlap(const struct span *span, struct range range, uint8_t *out)
{
    struct range held = span->reservation->range;
    struct range part = range_overlap(held, range);
    assert(part.start < part.end);
    memcpy(out + (part.start - range.start), span->bytes + (part.start - held.start),
           (size_t)range_length(part));
    return part;
}

int64_t range_cache_first_missing(struct source *source, struct range range)
{
    return reservations_first_gap(table_of(source), source->id, range).start;
}

static bool span_has(const struct span *span, int64_t position)
{
    struct range range = span->reservation->range;
    return range.start <= position && position < range.end;
}

static bool hold_span(struct request *req, struct span_reader *reader, int64_t position,
                      struct range wanted)
{
    if (reader->held && span_has(reader->held, position))
        return true;
    range_cache_end_reading(reader);
    struct source *source = reader->source;
    struct span_load load = {source};
    load.reservation =
        reservations_cover(table_of(source), source->id, position, wanted, &req->error);
    if (!load.reservation)
        return false;
    reader->held = get_span(req, &load);
    return reader->held != NULL;
}

bool range_cache_read(struct request *req, struct span_reader *reader, struct range range,
                      struct range wanted, void *out)
{
    assert(wanted.start <= range.start && range.end <= wanted.end);
    for (struct range rest = range; rest.start < rest.end;) {
        if (!hold_span(req, reader, rest.start, wanted))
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
    struct span_load *load = argument;
    request_renew(req, load->source->io->options.timeout);
    cache_release(get_span(req, load));
    source_release(load->source);
    free(load);
}

/* If it succeeds, it has taken over the reservation. */
static bool start_prefetch(struct source *source, struct reservation *reservation)
{
    struct span_load *load = malloc(sizeof *load);
    if (!load)
        return false;
    *load = (struct span_load){source_retain(source), reservation};
    if (pool_try(source->io->pool, prefetch, load))
        return true;
    source_release(source);
    free(load);
    return false;
}

void range_cache_prefetch(struct source *source, struct range range, int64_t chunk)
{
    for (;;) {
        struct reservation *gap = reservations_take_gap(table_of(source), source->id, range, chunk);
        if (!gap)
            return;
        range.start = gap->range.end;
        if (!start_prefetch(source, gap)) {
            reservation_release(gap);
            return;
        }
    }
}

static struct span *peek_span(struct source *source, int64_t position)
{
    struct reservation *reservation = reservations_find(table_of(source), source->id, position);
    if (!reservation)
        return NULL;
    struct cache_key key = key_of(reservation);
    reservation_release(reservation);
    return cache_peek(source->io->cache, &key);
}

struct range range_cache_get_ends(struct source *source, struct range range, void *out)
{
    struct range rest = range;
    while (rest.start < rest.end) {
        struct span *first = peek_span(source, rest.start);
        if (!first)
            break;
        rest.start = copy_overlap(first, range, out).end;
        cache_release(first);
    }
    while (rest.start < rest.end) {
        struct span *last = peek_span(source, rest.end - 1);
        if (!last)
            break;
        struct range copied = copy_overlap(last, range, out);
        rest.end = max64(rest.start, copied.start);
        cache_release(last);
    }
    return rest;
}

void range_cache_add(struct request *req, struct source *source, struct range range,
                     const void *data)
{
    struct request attempt = request_child(req);
    for (struct range rest = range; rest.start < rest.end;) {
        struct reservation *gap =
            reservations_take_gap(table_of(source), source->id, rest, INT64_MAX);
        if (!gap)
            return;
        rest.start = gap->range.end;
        struct span_load load = {source, gap,
                                 (const uint8_t *)data + (gap->range.start - range.start)};
        cache_release(get_span(&attempt, &load));
    }
}
