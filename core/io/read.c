#include "core/io/read.h"

#include "core/io/disk_cache.h"
#include "core/io/range_cache.h"
#include "core/io/readahead.h"

#include <assert.h>
#include <stdlib.h>

#define LARGEST_UNIT MIB(16)
/* A player that opens a file reads little of it, so only a small one comes whole. */
#define LARGEST_WHOLE_FILE MIB(2)

const struct read_hint hint_direct = {.use = READ_DIRECT, .next = -1};
const struct read_hint hint_metadata = {.use = READ_METADATA, .next = -1};
const struct read_hint hint_file = {.use = READ_FILE, .next = -1};

static struct range moved(struct range range, int64_t by)
{
    return (struct range){range.start + by, range.end + by};
}

static struct range clipped(const struct source *source, struct range range)
{
    return range_overlap(range, (struct range){0, source->version.size});
}

/* The first and the last SOURCE_EDGE_SIZE bytes are read whole and stay in the range cache, since
 * parsers come back to them in small steps. */
static struct range edge_of(const struct source *source, enum source_edge edge)
{
    int64_t size = source->version.size;
    int64_t length = min64(size, SOURCE_EDGE_SIZE);
    return edge == SOURCE_HEAD ? (struct range){0, length} : (struct range){size - length, size};
}

static bool key_of(const void *owner, size_t size, struct range range, struct digest *key,
                   struct error *err)
{
    struct buffer content = {0};
    buffer_put(&content, owner, size);
    buffer_put_le(&content, (uint64_t)range.start, 8);
    buffer_put_le(&content, (uint64_t)range.end, 8);
    bool ok = digest_of(&content, key, err);
    buffer_free(&content);
    return ok;
}

static bool metadata_key(const struct source *source, struct range range, struct digest *key,
                         struct error *err)
{
    return key_of(&source->id, sizeof source->id, range, key, err);
}

static int64_t largest_unit(const struct source *source)
{
    return clamp64(source->io->options.memory / 8, READAHEAD_BLOCK, LARGEST_UNIT);
}

/* The disk cache gets only the usual edge: reads of metadata put there what they use of the rest.
 */
static void keep_edge(struct request *req, struct source *source, enum source_edge edge,
                      const struct piece *fetched, struct digest marker)
{
    range_cache_add(req, source, fetched->range, fetched->out);
    struct range usual = range_overlap(fetched->range, edge_of(source, edge));
    struct digest key;
    if (!source->persistent || range_length(usual) < 0)
        return;
    if (!metadata_key(source, usual, &key, &req->error))
        return;
    const uint8_t *bytes = (const uint8_t *)fetched->out + (usual.start - fetched->range.start);
    disk_cache_put(req, source->io->metadata, key, bytes, (size_t)range_length(usual));
    disk_cache_put(req, source->io->metadata, marker, bytes, 0);
}

static bool fetch_edge(struct request *req, struct source *source, enum source_edge edge,
                       source_probe *probe, struct digest marker)
{
    int64_t size = clamp64(source->edge_size, SOURCE_EDGE_SIZE, largest_unit(source));
    bool is_large = size >= CACHE_LARGE;
    if (is_large && !cache_reserve(req, source->io->cache, size))
        return false;
    struct piece fetched = {.out = allocate((size_t)size, 1, &req->error)};
    bool ok = fetched.out != NULL;
    if (ok)
        ok = probe(req, source, edge, (size_t)size, fetched.out, &fetched.range);
    if (is_large)
        cache_unreserve(source->io->cache, size);
    if (ok)
        keep_edge(req, source, edge, &fetched, marker);
    free(fetched.out);
    return ok;
}

bool source_open_by_probe(struct request *req, struct source *source, enum source_edge edge,
                          source_probe *probe)
{
    assert(source->remote);
    /* An empty entry says that the disk cache had this edge of some version of this URI. */
    struct disk_cache *disk = source->io->metadata;
    struct digest marker;
    if (!key_of(source->uri, strlen(source->uri), (struct range){-1, edge}, &marker, &req->error))
        return false;
    uint8_t byte;
    struct range range;
    if (disk_cache_get(disk, marker, &byte, 0))
        return probe(req, source, edge, 1, &byte, &range);
    return fetch_edge(req, source, edge, probe, marker);
}

static bool fetch_metadata(struct request *req, struct source *source, struct range range,
                           struct range unit, uint8_t *out)
{
    if (unit.start <= range.start && range.end <= unit.end) {
        struct span_reader reader = {source};
        bool ok = range_cache_read(req, &reader, range, unit, out);
        range_cache_end_reading(&reader);
        return ok;
    }
    struct range rest = range_cache_get_ends(source, range, out);
    struct piece piece = {rest, out + (rest.start - range.start)};
    return source->ops->read(req, source, 0, &piece, 1);
}

static bool read_through_disk(struct request *req, struct source *source, struct range range,
                              struct range unit, uint8_t *out)
{
    if (!source->persistent)
        return fetch_metadata(req, source, range, unit, out);
    struct disk_cache *disk = source->io->metadata;
    size_t size = (size_t)range_length(range);
    struct digest key;
    if (!metadata_key(source, range, &key, &req->error))
        return false;
    /* Processes that start together wait for one fetch of what is large. */
    int lock = -1;
    bool found = disk_cache_get(disk, key, out, size);
    if (!found && size > SOURCE_EDGE_SIZE) {
        lock = disk_cache_lock(req, disk, key);
        found = disk_cache_get(disk, key, out, size);
    }
    bool ok = true;
    if (found)
        source->io->disk_hits++;
    else
        ok = fetch_metadata(req, source, range, unit, out);
    if (ok && !found)
        disk_cache_put(req, disk, key, out, size);
    disk_cache_unlock(lock);
    return ok;
}

static bool read_in_edge(struct request *req, struct source *source, struct range edge,
                         struct range range, void *out)
{
    struct range missing = range_cache_get_ends(source, range, out);
    if (range_length(missing) == 0)
        return true;
    uint8_t bytes[SOURCE_EDGE_SIZE];
    if (!read_through_disk(req, source, edge, (struct range){0}, bytes))
        return false;
    range_cache_add(req, source, edge, bytes);
    memcpy(out, bytes + (range.start - edge.start), (size_t)range_length(range));
    return true;
}

static bool read_metadata_range(struct request *req, struct source *source, struct range range,
                                struct range unit, void *out)
{
    if (range.start == range.end)
        return true;
    struct range head = edge_of(source, SOURCE_HEAD);
    struct range tail = edge_of(source, SOURCE_TAIL);
    if (range.end <= head.end)
        return read_in_edge(req, source, head, range, out);
    if (range.start >= tail.start)
        return read_in_edge(req, source, tail, range, out);
    return read_through_disk(req, source, range, unit, out);
}

/* A read of a remote source. Only its pieces count from `base`: all other offsets that come with it
 * are the source's. */
struct remote_read {
    struct source *source;
    int64_t base;
    const struct piece *pieces;
    size_t count;
};

static struct range range_at(const struct remote_read *read, size_t index)
{
    return moved(read->pieces[index].range, read->base);
}

static bool read_metadata(struct request *req, const struct remote_read *read, struct range unit)
{
    unit = clipped(read->source, unit);
    for (size_t i = 0; i < read->count; i++)
        if (!read_metadata_range(req, read->source, range_at(read, i), unit, read->pieces[i].out))
            return false;
    return true;
}

static int64_t largest_whole_file(const struct source *source)
{
    return min64(largest_unit(source), LARGEST_WHOLE_FILE);
}

/* Reads what the pieces have of `asked`. A miss fetches `wanted`. */
static bool fill_pieces(struct request *req, const struct remote_read *read, struct range asked,
                        struct range wanted)
{
    struct span_reader reader = {read->source};
    bool ok = true;
    for (size_t i = 0; ok && i < read->count; i++) {
        struct range range = range_at(read, i);
        struct range part = range_overlap(range, asked);
        if (part.start >= part.end)
            continue;
        uint8_t *out = (uint8_t *)read->pieces[i].out + (part.start - range.start);
        ok = range_cache_read(req, &reader, part, wanted, out);
    }
    range_cache_end_reading(&reader);
    return ok;
}

static void fetch_ahead(struct source *source, const struct readahead_advice *advice)
{
    struct range rest = advice->ahead;
    for (int64_t size = advice->ramp; rest.start < rest.end; size += advice->ramp) {
        struct range part = {rest.start, size ? min64(rest.start + size, rest.end) : rest.end};
        range_cache_prefetch(source, part, size ? size : advice->chunk);
        rest.start = part.end;
    }
}

static bool take_step(struct request *req, const struct remote_read *read,
                      struct readahead_step *step)
{
    struct source *source = read->source;
    step->id = source->id;
    step->missing = range_cache_first_missing(source, step->asked);
    struct readahead_advice advice = readahead_advise(source->io->readahead, step);
    fetch_ahead(source, &advice);
    if (!fill_pieces(req, read, step->asked, advice.wanted))
        return false;
    if (step->missing < step->asked.end)
        readahead_note_loaded(source->io->readahead, step, advice.wanted);
    return true;
}

static bool read_blocks(struct request *req, const struct remote_read *read, struct range unit,
                        struct range asked)
{
    int64_t most = largest_whole_file(read->source) / READAHEAD_BLOCK;
    while (asked.start < asked.end) {
        int64_t start = asked.start - (asked.start - unit.start) % READAHEAD_BLOCK;
        int64_t blocks = min64(divide_up(asked.end - start, READAHEAD_BLOCK), most);
        int64_t end = min64(start + blocks * READAHEAD_BLOCK, unit.end);
        struct readahead_step step = {
            .unit = {start, end},
            .next = end,
            .limit = unit.end,
            .blocks = true,
            .asked = {asked.start, min64(asked.end, end)},
        };
        if (!take_step(req, read, &step))
            return false;
        asked.start = end;
    }
    return true;
}

/* Pieces that lie far apart, as audio and video may, don't bring the blocks between them. */
static bool read_large_unit(struct request *req, const struct remote_read *read, struct range unit)
{
    for (size_t first = 0; first < read->count;) {
        struct remote_read run = *read;
        run.pieces += first;
        struct range asked = range_at(&run, 0);
        for (run.count = 1; first + run.count < read->count; run.count++) {
            struct range next = range_at(&run, run.count);
            if (next.start < asked.end || next.start - asked.end >= READAHEAD_BLOCK)
                break;
            asked.end = next.end;
        }
        /* An empty piece may lie outside the unit. */
        if (!read_blocks(req, &run, unit, range_overlap(asked, unit)))
            return false;
        first += run.count;
    }
    return true;
}

/* `step` comes with its unit, next and limit. A unit above `largest` is read in blocks. */
static bool read_payload(struct request *req, const struct remote_read *read,
                         struct readahead_step step, int64_t largest)
{
    step.asked = (struct range){INT64_MAX, 0};
    for (size_t i = 0; i < read->count; i++)
        if (range_length(read->pieces[i].range))
            step.asked = range_cover(step.asked, range_at(read, i));
    /* A hint comes from a file's own tables, which may point past its end. */
    step.unit = clipped(read->source, range_cover(step.unit, step.asked));
    step.limit = min64(step.limit, read->source->version.size);
    if (range_length(step.unit) > largest)
        return read_large_unit(req, read, step.unit);
    return take_step(req, read, &step);
}

static bool read_through_caches(struct request *req, const struct region *region,
                                const struct read_hint *hint, const struct piece *pieces,
                                size_t count)
{
    struct source *source = region->source;
    struct remote_read read = {
        .source = source, .base = region->offset, .pieces = pieces, .count = count};
    struct range unit = moved(hint->unit, region->offset);
    if (hint->use == READ_METADATA)
        return read_metadata(req, &read, unit);

    struct readahead_step step = {.next = -1, .limit = region->offset + region->length};
    if (hint->use == READ_FILE) {
        step.unit = (struct range){region->offset, step.limit};
        return read_payload(req, &read, step, largest_whole_file(source));
    }
    step.unit = unit;
    if (hint->next >= 0)
        step.next = region->offset + hint->next;
    return read_payload(req, &read, step, largest_unit(source));
}

bool region_read(struct request *req, const struct region *region, const struct read_hint *hint,
                 const struct piece *pieces, size_t count)
{
    struct source *source = region->source;
    assert(source_is_open(source));
    int64_t size = 0;
    for (size_t i = 0; i < count; i++) {
        struct range range = pieces[i].range;
        if (!range_check(range, region->length, &req->error))
            return false;
        if (!range_check(moved(range, region->offset), source->version.size, &req->error))
            return false;
        size = max64(size, range_length(range));
    }
    if (size == 0)
        return true;
    /* The caller's buffer takes no memory until it is filled. */
    if (hint->use == READ_METADATA) {
        struct cache_need need = {.bytes = size, .remote = source->remote};
        if (!cache_admit(req, source->io->cache, need))
            return false;
    }
    if (source->remote && hint->use != READ_DIRECT)
        return read_through_caches(req, region, hint, pieces, count);
    return source->ops->read(req, source, region->offset, pieces, count);
}
