#include "core/container/mp4/fragment_index.h"

#include "core/base/text.h"
#include "core/container/mp4/box.h"

#include <stdlib.h>

/* Ten hours of a fragment for each frame. Those past it are found by walking. */
enum { MOST_STARTS = 1 << 21 };
#define LAST_OFFSET (INT64_C(1) << 56)

bool fragment_index_add(struct fragment_index *index, int64_t start, struct error *err)
{
    if (index->count == MOST_STARTS)
        return true;
    if (!array_reserve(&index->starts, &index->capacity, index->count, sizeof start, err))
        return false;
    index->starts[index->count++] = start;
    return true;
}

static bool add_nested(struct fragment_index *index, int64_t start, struct error *err)
{
    if (index->count == MOST_STARTS)
        return true;
    if (!array_reserve(&index->nested, &index->nested_capacity, index->nested_count, sizeof start,
                       err))
        return false;
    index->nested[index->nested_count++] = start;
    return true;
}

bool fragment_index_merge(struct fragment_index *index, const struct fragment_index *more,
                          struct error *err)
{
    for (size_t i = 0; i < more->nested_count; i++)
        if (!add_nested(index, more->nested[i], err))
            return false;
    for (size_t i = 0; i < more->count; i++)
        if (!fragment_index_add(index, more->starts[i], err))
            return false;
    return true;
}

bool fragment_index_add_sidx(struct fragment_index *index, struct cursor sidx, int64_t box_end,
                             struct error *err)
{
    unsigned width = cursor_be32(&sidx) >> 24 ? 8 : 4;
    cursor_skip(&sidx, 8 + width);
    uint64_t gap = cursor_be(&sidx, width);
    if (gap > LAST_OFFSET)
        return true;
    int64_t start = box_end + (int64_t)gap;
    for (uint32_t left = cursor_be32(&sidx) & 0xffff; left; left--) {
        uint32_t reference = cursor_be32(&sidx);
        cursor_skip(&sidx, 8);
        if (sidx.failed)
            break;
        if (reference >> 31) {
            if (!add_nested(index, start, err))
                return false;
        }
        if (!fragment_index_add(index, start, err))
            return false;
        start += reference & INT32_MAX;
        index->end = max64(index->end, start);
    }
    return true;
}

static bool add_tfra(struct fragment_index *index, struct cursor tfra, struct error *err)
{
    unsigned width = cursor_be32(&tfra) >> 24 ? 8 : 4;
    cursor_skip(&tfra, 4);
    uint32_t widths = cursor_be32(&tfra);
    unsigned numbers = (widths & 3) + (widths >> 2 & 3) + (widths >> 4 & 3) + 3;
    for (uint32_t left = cursor_be32(&tfra); left; left--) {
        cursor_skip(&tfra, width);
        int64_t moof = (int64_t)cursor_be(&tfra, width);
        cursor_skip(&tfra, numbers);
        if (tfra.failed)
            break;
        if (!fragment_index_add(index, moof, err))
            return false;
    }
    return true;
}

bool fragment_index_add_mfra(struct fragment_index *index, struct cursor mfra, struct error *err)
{
    for (struct box box; box_next(&mfra, &box);) {
        if (!text_is(box.type, "tfra"))
            continue;
        if (!add_tfra(index, box.body, err))
            return false;
    }
    return true;
}

int64_t fragment_index_mfra_size(struct cursor tail)
{
    if (!cursor_starts_with(tail, "\0\0\0\x10mfro", 8))
        return 0;
    return (int64_t)cursor_peek_be(tail, 12, 4);
}

static int compare_starts(const void *a, const void *b)
{
    return compare64(*(const int64_t *)a, *(const int64_t *)b);
}

void fragment_index_sort(struct fragment_index *index, struct range within)
{
    if (index->count)
        qsort(index->starts, index->count, sizeof *index->starts, compare_starts);
    size_t kept = 0;
    for (size_t i = 0; i < index->count; i++) {
        int64_t start = index->starts[i];
        if (start < within.start || start >= within.end)
            continue;
        index->starts[kept++] = start;
        within.start = start + 1;
    }
    index->count = kept;
}

void fragment_index_free(struct fragment_index *index)
{
    free(index->starts);
    free(index->nested);
    *index = (struct fragment_index){0};
}
