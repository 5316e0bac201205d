#include "core/io/read.h"

#include "core/io/backing.h"
#include "core/io/cache_file.h"
#include "core/io/range_cache.h"
#include "core/io/readahead.h"

#include <stdlib.h>

#define LARGEST_UNIT MIB(16)
/* A player that opens a file reads little of it, so only a small one comes whole. */
#define LARGEST_WHOLE_REGION MIB(2)

static int64_t largest_unit(const struct source *source)
{
    return clamp64(source->io->options.memory / 8, STREAM_BLOCK, LARGEST_UNIT);
}

/* Reads what `pieces` have of `step->asked`. */
static bool take_step(struct request *req, struct source *source, struct stream_step *step,
                      const struct piece *pieces, size_t count)
{
    step->id = source->id;
    step->missing = range_cache_first_missing(source, step->asked);
    struct stream_advice advice = readahead_advise(source->io->streams, step);
    if (advice.ahead.start < advice.ahead.end)
        range_cache_prefetch(source, advice.ahead, advice.chunk);

    struct span_reader reader = {source};
    bool ok = true;
    for (const struct piece *piece = pieces; ok && piece < pieces + count; piece++) {
        struct range part = {max64(piece->range.start, step->asked.start),
                             min64(piece->range.end, step->asked.end)};
        if (part.start < part.end)
            ok = range_cache_read(req, &reader, part, advice.wanted,
                                  (uint8_t *)piece->out + (part.start - piece->range.start));
    }
    range_cache_end_reading(&reader);
    if (ok && step->missing < step->asked.end)
        readahead_note_loaded(source->io->streams, step, advice.wanted);
    return ok;
}

static bool read_blocks(struct request *req, struct source *source, struct range whole,
                        struct range asked, const struct piece *pieces, size_t count)
{
    int64_t most = min64(largest_unit(source), LARGEST_WHOLE_REGION) / STREAM_BLOCK;
    while (asked.start < asked.end) {
        int64_t start = asked.start - (asked.start - whole.start) % STREAM_BLOCK;
        int64_t blocks = min64(divide_up(asked.end - start, STREAM_BLOCK), most);
        int64_t end = min64(start + blocks * STREAM_BLOCK, whole.end);
        struct stream_step step = {.plan = {{start, end}, end, whole.end},
                                   .blocks = true,
                                   .asked = {asked.start, min64(asked.end, end)}};
        if (!take_step(req, source, &step, pieces, count))
            return false;
        asked.start = end;
    }
    return true;
}

/* Pieces that lie far apart, as audio and video may, don't bring the blocks between them. */
static bool read_large_unit(struct request *req, struct source *source, struct range unit,
                            const struct piece *pieces, size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        struct range asked = pieces[first].range;
        for (end = first + 1; end < count && pieces[end].range.start >= asked.end &&
                              pieces[end].range.start - asked.end < STREAM_BLOCK;
             end++)
            asked.end = pieces[end].range.end;
        if (!read_blocks(req, source, unit, asked, pieces + first, end - first))
            return false;
    }
    return true;
}

static bool read_remote(struct request *req, struct source *source, struct fetch_plan plan,
                        int64_t largest, const struct piece *pieces, size_t count)
{
    struct range asked = {INT64_MAX, 0};
    for (size_t i = 0; i < count; i++)
        if (range_length(pieces[i].range))
            asked = range_cover(asked, pieces[i].range);
    if (asked.start >= asked.end)
        return true;
    /* A plan comes from a file's own tables, which may point past its end. */
    plan.unit = range_cover(plan.unit, asked);
    plan.unit = range_overlap(plan.unit, (struct range){0, source->version.size});
    plan.limit = min64(plan.limit, source->version.size);
    if (range_length(plan.unit) > largest)
        return read_large_unit(req, source, plan.unit, pieces, count);
    return take_step(req, source, &(struct stream_step){.plan = plan, .asked = asked}, pieces,
                     count);
}

static bool read_pieces(struct request *req, struct source *source, const struct fetch_plan *plan,
                        int64_t largest, const struct piece *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!range_check(pieces[i].range, source->version.size, &req->error))
            return false;
    if (source->remote)
        return read_remote(req, source, *plan, largest, pieces, count);
    if (!backing_of(source)->entry)
        return local_read(req, source, pieces, count);
    return entry_gather(backing_of(source)->entry, pieces, count, &req->error);
}

bool fetch_pieces(struct request *req, struct source *source, const struct fetch_plan *plan,
                  const struct piece *pieces, size_t count)
{
    return read_pieces(req, source, plan, largest_unit(source), pieces, count);
}

bool fetch_region(struct request *req, const struct region *region, struct range range, void *out)
{
    if (!range_check(range, region->length, &req->error))
        return false;
    struct range whole = {region->offset, region->offset + region->length};
    struct piece piece = {{whole.start + range.start, whole.start + range.end}, out};
    return read_pieces(req, region->source, &(struct fetch_plan){whole, -1, whole.end},
                       min64(largest_unit(region->source), LARGEST_WHOLE_REGION), &piece, 1);
}

const struct read_hint hint_direct = {.use = READ_DIRECT, .next = -1};
const struct read_hint hint_metadata = {.use = READ_METADATA, .next = -1};
const struct read_hint hint_file = {.use = READ_FILE, .next = -1};

static struct range moved(struct range range, int64_t by)
{
    return (struct range){range.start + by, range.end + by};
}

static bool read_moved(struct request *req, const struct region *region,
                       const struct read_hint *hint, const struct piece *pieces, size_t count)
{
    struct source *source = region->source;
    struct range whole = {region->offset, region->offset + region->length};
    struct range unit = moved(hint->unit, region->offset);
    if (hint->use == READ_FILE)
        return read_pieces(req, source, &(struct fetch_plan){whole, -1, whole.end},
                           min64(largest_unit(source), LARGEST_WHOLE_REGION), pieces, count);
    if (hint->use == READ_PAYLOAD) {
        int64_t next = hint->next < 0 ? -1 : hint->next + region->offset;
        return fetch_pieces(req, source, &(struct fetch_plan){unit, next, whole.end}, pieces,
                            count);
    }
    struct range near = range_length(unit) ? unit : region->near;
    for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
        bool ok = hint->use == READ_DIRECT
                      ? source_read(req, source, piece->range, piece->out)
                      : source_read_metadata_near(req, source, piece->range, near, piece->out);
        if (!ok)
            return false;
    }
    return true;
}

bool region_read(struct request *req, const struct region *region, const struct read_hint *hint,
                 const struct piece *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!range_check(pieces[i].range, region->length, &req->error))
            return false;
    struct piece *copy = allocate(count, sizeof *copy, &req->error);
    if (!copy)
        return false;
    for (size_t i = 0; i < count; i++)
        copy[i] = (struct piece){moved(pieces[i].range, region->offset), pieces[i].out};
    bool ok = read_moved(req, region, hint, copy, count);
    free(copy);
    return ok;
}
