#include "core/container/extents.h"

#include <assert.h>
#include <stdlib.h>

static bool continues(const struct extents *extents, enum extent_kind kind, int64_t from)
{
    if (extents->count == 0 || kind == EXTENT_UNSHOWN || kind == EXTENT_SECTION)
        return false;
    const struct extent *last = &extents->items[extents->count - 1];
    return last->kind == kind && last->from + extents->listed - last->start == from;
}

static void append(struct extents *extents, enum extent_kind kind, int64_t from, int64_t size)
{
    if (size && !continues(extents, kind, from)) {
        struct error unused;
        if (array_reserve(&extents->items, &extents->capacity, extents->count,
                          sizeof *extents->items, &unused))
            extents->items[extents->count++] = (struct extent){extents->listed, from, kind};
        else
            extents->made.failed = true;
    }
    extents->listed += size;
}

static void list_made(struct extents *extents)
{
    size_t from = extents->made_listed;
    extents->made_listed = extents->made.size;
    append(extents, EXTENT_MADE, (int64_t)from, (int64_t)(extents->made.size - from));
}

void extents_add(struct extents *extents, enum extent_kind kind, int64_t from, int64_t size)
{
    assert(kind != EXTENT_MADE && size >= 0);
    list_made(extents);
    append(extents, kind, from, size);
}

bool extents_finish(struct extents *extents, struct error *err)
{
    list_made(extents);
    return buffer_check(&extents->made, err);
}

void extents_free(struct extents *extents)
{
    buffer_free(&extents->made);
    free(extents->items);
    *extents = (struct extents){0};
}

size_t extents_cost(const struct extents *extents)
{
    return extents->made.capacity + extents->capacity * sizeof *extents->items;
}

size_t extents_find(const struct extents *extents, int64_t position)
{
    assert(position >= 0 && position < extents->listed);
    size_t after;
    FIND_FIRST(after, 1, extents->count, extents->items[at].start > position);
    return after - 1;
}
