#include "core/container/mp4/fragment_plan.h"

#include "core/base/pool.h"
#include "core/container/mp4/box.h"

#include <stdlib.h>

enum { DEEPEST_SIDX = 16, SIDX_AT_ONCE = 32, LARGEST_MFRA = 32 << 20 };
/* A search reads most of a fragment, so many fragments come between two. */
enum {
    FRAGMENTS_A_SEARCH = 48,
    MOST_SEARCHES = 128,
    SEARCHED_SHARE = 8,
    SHORTEST_STRETCH = 1 << 20
};

/* Threads take turns less often with a few fragments to a stretch, but a timeout loses more. */
enum { ENOUGH_STRETCHES = 256, LONGEST_STRIDE = 4 };

static bool pass_first_fragment(struct request *req, struct fragment_walk *scout)
{
    while (!scout->moofs.size && !scout->lost && scout->position < scout->file->bytes->length)
        if (!fragment_walk_step(req, scout))
            return false;
    return fragment_walk_to(req, scout, scout->position);
}

/* The sidx boxes that those of the level above refer to. */
struct sidx_level {
    struct fragmented_file *file;
    struct fragment_index *index;
    int64_t *places;
    struct fragment_index found[SIDX_AT_ONCE];
};

static bool read_nested(struct request *req, void *context, int64_t item)
{
    struct sidx_level *level = context;
    struct fragment_walk walk = {.file = level->file,
                                 .hint = &hint_metadata,
                                 .index = &level->found[item % SIDX_AT_ONCE],
                                 .position = level->places[item]};
    if (walk.position >= walk.file->bytes->length)
        return true;
    bool ok = fragment_walk_step(req, &walk);
    fragment_walk_free(&walk);
    return ok;
}

static bool merge_nested(struct request *req, void *context, int64_t item)
{
    struct sidx_level *level = context;
    struct fragment_index *found = &level->found[item % SIDX_AT_ONCE];
    bool ok = fragment_index_merge(level->index, found, &req->error);
    fragment_index_free(found);
    return ok;
}

static bool read_level(struct request *req, struct fragmented_file *file,
                       struct fragment_index *index)
{
    struct sidx_level level = {.file = file, .index = index, .places = index->nested};
    struct parallel_loop loop = {.count = (int64_t)index->nested_count,
                                 .threads = SIDX_AT_ONCE,
                                 .context = &level,
                                 .work = read_nested,
                                 .finish = merge_nested};
    index->nested = NULL;
    index->nested_count = index->nested_capacity = 0;
    bool ok = parallel_run(req, &loop);
    for (size_t i = 0; i < COUNT_OF(level.found); i++)
        fragment_index_free(&level.found[i]);
    free(level.places);
    return ok;
}

static bool read_mfra(struct request *req, const struct region *bytes, int64_t size,
                      struct fragment_index *index)
{
    uint8_t *mfra = allocate((size_t)size, 1, &req->error);
    if (!mfra)
        return false;
    struct range range = {bytes->length - size, bytes->length};
    bool ok = region_read_range(req, bytes, &hint_metadata, range, mfra);
    if (ok)
        ok = fragment_index_add_mfra(index, box_find(cursor_of(mfra, (size_t)size), "mfra"),
                                     &req->error);
    free(mfra);
    return ok;
}

/* 0 if there is none. */
static bool read_mfra_size(struct request *req, const struct region *bytes, int64_t *size)
{
    uint8_t tail[MFRO_SIZE];
    struct range range = {bytes->length - MFRO_SIZE, bytes->length};
    if (!region_read_range(req, bytes, &hint_metadata, range, tail))
        return false;
    *size = fragment_index_mfra_size(cursor_of(tail, sizeof tail));
    if (*size > min64(bytes->length, LARGEST_MFRA))
        *size = 0;
    return true;
}

/* `index` comes with the sidx boxes before the first fragment. Sets `of_moofs` if the result names
 * moofs, and not the boxes that may lead them. */
static bool read_index(struct request *req, struct fragmented_file *file,
                       struct fragment_index *index, bool *of_moofs)
{
    const struct region *bytes = file->bytes;
    int64_t mfra_size = 0;
    if (index->end != bytes->length) {
        if (!read_mfra_size(req, bytes, &mfra_size))
            return false;
    }
    *of_moofs = mfra_size && index->end != bytes->length - mfra_size;
    if (*of_moofs) {
        fragment_index_free(index);
        return read_mfra(req, bytes, mfra_size, index);
    }
    for (int depth = 0; depth < DEEPEST_SIDX && index->nested_count; depth++)
        if (!read_level(req, file, index))
            return false;
    return true;
}

/* Its metadata ranges are what lies between the payloads. */
static bool take_stored(const struct keyframes *stored, struct fragment_index *index,
                        struct error *err)
{
    fragment_index_free(index);
    for (size_t i = 0; i < stored->metadata_count; i++)
        if (!fragment_index_add(index, stored->metadata[i].start, err))
            return false;
    return true;
}

static bool add_stretch(struct fragment_plan *plan, struct fragment_stretch stretch,
                        struct error *err)
{
    if (!array_reserve(&plan->stretches, &plan->capacity, plan->count, sizeof stretch, err))
        return false;
    plan->stretches[plan->count++] = stretch;
    return true;
}

struct stretch_sizes {
    int64_t least;  /* between two starts of the index that are both used */
    int64_t search; /* between two searches */
    int64_t lead, index_lead;
};

static bool divide(const struct fragment_index *index, struct range rest,
                   struct stretch_sizes sizes, struct fragment_plan *out, struct error *err)
{
    int64_t last = rest.start;
    if (!add_stretch(out, (struct fragment_stretch){.start = last}, err))
        return false;
    size_t stride = (size_t)clamp64((int64_t)index->count / ENOUGH_STRETCHES, 1, LONGEST_STRIDE);
    for (size_t i = 0; i <= index->count; i++) {
        int64_t next = i < index->count ? index->starts[i] : rest.end;
        while (next - last >= 2 * sizes.search) {
            last += sizes.search;
            struct fragment_stretch stretch = {last, last + sizes.search / SEARCHED_SHARE,
                                               sizes.lead};
            if (!add_stretch(out, stretch, err))
                return false;
        }
        if (i == index->count || i % stride || next - last < sizes.least)
            continue;
        last = next;
        if (!add_stretch(out, (struct fragment_stretch){last, 0, sizes.index_lead}, err))
            return false;
    }
    return true;
}

static bool plan(struct request *req, struct fragment_walk *scout, const struct keyframes *stored,
                 int64_t from, struct fragment_plan *out)
{
    if (!pass_first_fragment(req, scout))
        return false;
    int64_t length = scout->file->bytes->length;
    struct range rest = {max64(scout->position, from), length};
    if (scout->lost || range_length(rest) < LONGEST_BOX_HEADER)
        return true;
    struct fragment_index *index = scout->index;
    bool of_moofs = false;
    if (stored && stored->metadata_count > 2) {
        if (!take_stored(stored, index, &req->error))
            return false;
    } else if (!read_index(req, scout->file, index, &of_moofs)) {
        return false;
    }
    fragment_index_sort(index, rest);
    bool dense = range_length(rest) / SMALL_FRAGMENT < (int64_t)index->count;
    int64_t search = max64(FRAGMENTS_A_SEARCH * scout->payload_size, length / MOST_SEARCHES);
    struct stretch_sizes sizes = {.least = dense ? LARGEST_WALK_READ : scout->lead + 1,
                                  .search = max64(search, SHORTEST_STRETCH),
                                  .lead = scout->lead,
                                  .index_lead = of_moofs ? scout->lead : 0};
    return divide(index, rest, sizes, out, &req->error);
}

bool fragment_plan_make(struct request *req, struct fragment_walk *scout,
                        const struct keyframes *stored, int64_t from, struct fragment_plan *out)
{
    *out = (struct fragment_plan){0};
    struct fragment_index index = {0};
    scout->index = &index;
    bool ok = plan(req, scout, stored, from, out);
    scout->index = NULL;
    fragment_index_free(&index);
    return ok;
}
