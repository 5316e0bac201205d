#include "core/io/reservation.h"

#include <search.h>
#include <stdlib.h>

#define WORTH_A_REQUEST KIB(256)

/* Claims in the tree never overlap, so a search finds one that overlaps the range it is given. */
static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    int order = memcmp(&a->id, &b->id, sizeof a->id);
    return order ? order : (a->range.start >= b->range.end) - (a->range.end <= b->range.start);
}

static struct claim *any_in(struct claims *claims, struct digest id, struct range range)
{
    if (range.start >= range.end)
        return NULL;
    struct claim **node =
        tfind(&(struct claim){.id = id, .range = range}, &claims->tree, compare_claims);
    return node ? *node : NULL;
}

static struct claim *claim_at(struct claims *claims, struct digest id, int64_t position)
{
    return any_in(claims, id, (struct range){position, position + 1});
}

static struct range first_gap(struct claims *claims, struct digest id, struct range range)
{
    const struct claim *claim;
    while (range.start < range.end && (claim = claim_at(claims, id, range.start)))
        range.start = min64(claim->range.end, range.end);
    while ((claim = any_in(claims, id, range)))
        range.end = claim->range.start;
    return range;
}

static struct claim *add(struct claims *claims, struct digest id, struct range range)
{
    struct claim *claim = malloc(sizeof *claim);
    if (!claim)
        return NULL;
    *claim = (struct claim){id, range, claims->made++, claims, .references = 1, .listed = true};
    if (tsearch(claim, &claims->tree, compare_claims))
        return claim;
    free(claim);
    return NULL;
}

static void unlist(struct claim *claim)
{
    if (claim->listed)
        tdelete(claim, &claim->claims->tree, compare_claims);
    claim->listed = false;
}

struct range claims_first_gap(struct claims *claims, struct digest id, struct range range)
{
    mutex_lock(&claims->lock);
    struct range gap = first_gap(claims, id, range);
    mutex_unlock(&claims->lock);
    return gap;
}

struct claim *claims_find(struct claims *claims, struct digest id, int64_t position)
{
    mutex_lock(&claims->lock);
    struct claim *claim = claim_at(claims, id, position);
    if (claim)
        claim->references++;
    mutex_unlock(&claims->lock);
    return claim;
}

struct claim *claims_take_gap(struct claims *claims, struct digest id, struct range range,
                              int64_t chunk)
{
    mutex_lock(&claims->lock);
    struct range gap = first_gap(claims, id, range);
    gap.end = gap.start + range_length(gap) / max64(1, range_length(gap) / chunk);
    struct claim *claim = gap.start < gap.end ? add(claims, id, gap) : NULL;
    mutex_unlock(&claims->lock);
    return claim;
}

static struct range choose_request(struct claims *claims, struct digest id, int64_t position,
                                   struct range wanted)
{
    struct range gap = first_gap(claims, id, wanted), all = gap, needed = gap;
    int64_t missing = 0;
    for (; gap.start < gap.end; gap = first_gap(claims, id, (struct range){gap.end, wanted.end})) {
        if (gap.start <= position)
            needed = gap;
        missing += range_length(gap);
        all.end = gap.end;
    }
    return range_length(all) - missing <= max64(missing, WORTH_A_REQUEST) ? all : needed;
}

struct claim *claims_cover(struct claims *claims, struct digest id, int64_t position,
                           struct range wanted, struct error *err)
{
    mutex_lock(&claims->lock);
    struct claim *claim = claim_at(claims, id, position);
    if (claim) {
        claim->references++;
    } else {
        struct range request = choose_request(claims, id, position, wanted);
        while ((claim = any_in(claims, id, request)))
            unlist(claim);
        claim = add(claims, id, request);
    }
    mutex_unlock(&claims->lock);
    if (!claim)
        error_memory(err);
    return claim;
}

struct claim *claim_retain(struct claim *claim)
{
    mutex_lock(&claim->claims->lock);
    claim->references++;
    mutex_unlock(&claim->claims->lock);
    return claim;
}

void claim_release(struct claim *claim)
{
    mutex_lock(&claim->claims->lock);
    bool last = --claim->references == 0;
    if (last)
        unlist(claim);
    mutex_unlock(&claim->claims->lock);
    if (last)
        free(claim);
}
