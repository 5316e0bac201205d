#include "core/records/parquet/fetch.h"

#include "core/io/range_cache.h"
#include "core/io/read.h"

#include <assert.h>
#include <stdlib.h>

#define LARGEST_REQUEST MIB(4)
#define MOST_AHEAD MIB(32)
/* Chunks that lie this near share a request; if that leaves more than a few, this far too. */
#define NEAR KIB(16)
#define FAR KIB(256)

enum { FEW_REQUESTS = 4, MOST_AT_ONCE = 16, MOST_CHUNKS = 16384 };

static int64_t most_ahead(const struct source *source)
{
    return min64(source->io->options.memory / 8, MOST_AHEAD);
}

static int64_t largest_request(const struct source *source)
{
    return min64(most_ahead(source), LARGEST_REQUEST);
}

static bool comes_whole(const struct source *source, struct range chunk)
{
    return chunk.start >= 0 && chunk.start < chunk.end && chunk.end <= source->version.size &&
           range_length(chunk) <= largest_request(source);
}

static bool add_group(struct chunk_fetcher *fetcher, const struct parquet_group *group,
                      size_t wanted, struct error *err)
{
    for (size_t leaf = 0; leaf < fetcher->footer->schema.root.leaf_count; leaf++) {
        struct range chunk = group->chunks[leaf].bytes;
        if ((leaf != wanted && !fetcher->chosen[leaf]) || !comes_whole(fetcher->source, chunk))
            continue;
        if (!array_reserve(&fetcher->plan, &fetcher->capacity, fetcher->count, sizeof chunk, err))
            return false;
        fetcher->plan[fetcher->count++] = chunk;
    }
    return true;
}

static int compare_starts(const void *a, const void *b)
{
    return compare64(((const struct range *)a)->start, ((const struct range *)b)->start);
}

static void join_near(struct chunk_fetcher *fetcher, int64_t gap)
{
    struct range *last = fetcher->plan;
    for (size_t i = 1; i < fetcher->count; i++) {
        struct range next = fetcher->plan[i];
        struct range both = range_cover(*last, next);
        if (next.start - last->end <= gap && range_length(both) <= largest_request(fetcher->source))
            *last = both;
        else
            *++last = next;
    }
    fetcher->count = (size_t)(last - fetcher->plan) + 1;
}

static bool is_expected(const struct chunk_fetcher *fetcher, int64_t group)
{
    const struct parquet_footer *footer = fetcher->footer;
    return group < footer->group_count &&
           footer->groups[group].rows.end > fetcher->expected.start &&
           footer->groups[group].rows.start < fetcher->expected.end;
}

static bool make_plan(struct chunk_fetcher *fetcher, int64_t group, size_t leaf, struct error *err)
{
    fetcher->count = 0;
    bool goes_on = is_expected(fetcher, group);
    do {
        if (!add_group(fetcher, &fetcher->footer->groups[group++], leaf, err)) {
            fetcher->count = 0;
            return false;
        }
    } while (goes_on && is_expected(fetcher, group) && fetcher->count < MOST_CHUNKS);
    qsort(fetcher->plan, fetcher->count, sizeof *fetcher->plan, compare_starts);
    join_near(fetcher, NEAR);
    if (fetcher->count > FEW_REQUESTS)
        join_near(fetcher, FAR);
    return true;
}

/* The plan's count if no request holds it. */
static size_t find_request(const struct chunk_fetcher *fetcher, struct range chunk)
{
    size_t at = 0;
    while (at < fetcher->count &&
           (chunk.start < fetcher->plan[at].start || chunk.end > fetcher->plan[at].end))
        at++;
    return at;
}

static void start_following(const struct chunk_fetcher *fetcher, size_t current)
{
    int64_t room = most_ahead(fetcher->source);
    for (size_t at = current + 1; at < fetcher->count && at < current + MOST_AT_ONCE; at++) {
        room -= range_length(fetcher->plan[at]);
        if (room < 0)
            return;
        range_cache_prefetch(fetcher->source, fetcher->plan[at], LARGEST_REQUEST);
    }
}

static bool plan_unit(struct chunk_fetcher *fetcher, int64_t group, size_t leaf, struct range *unit,
                      struct error *err)
{
    struct range chunk = fetcher->footer->groups[group].chunks[leaf].bytes;
    size_t at = find_request(fetcher, chunk);
    if (at == fetcher->count) {
        if (!make_plan(fetcher, group, leaf, err))
            return false;
        at = find_request(fetcher, chunk);
        assert(at < fetcher->count);
    }
    start_following(fetcher, at);
    *unit = fetcher->plan[at];
    return true;
}

bool chunk_fetch(struct request *req, struct chunk_fetcher *fetcher, int64_t group, size_t leaf,
                 const struct piece *piece, int64_t ahead)
{
    struct source *source = fetcher->source;
    struct range chunk = fetcher->footer->groups[group].chunks[leaf].bytes;
    int64_t end = piece->range.start + min64(ahead, most_ahead(source));
    struct read_hint hint = {
        .use = READ_PAYLOAD, .unit = {piece->range.start, min64(end, chunk.end)}, .next = -1};
    if (source->remote && comes_whole(source, chunk)) {
        if (!plan_unit(fetcher, group, leaf, &hint.unit, &req->error))
            return false;
    }
    return region_read(req, region_of(source), &hint, piece, 1);
}

void chunk_fetcher_free(struct chunk_fetcher *fetcher)
{
    free(fetcher->plan);
}
