/* A file, or a section of one, as a list of stretches: bytes that were made for it, and bytes that
 * are fetched or computed only when they are read. No I/O. All zeros is an empty list. As with a
 * buffer, a lack of memory shows at the end, in extents_finish. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/numbers.h"

/* What an extent's `from` counts in. */
enum extent_kind {
    EXTENT_MADE,    /* `made` */
    EXTENT_MEDIA,   /* the track's `media` */
    EXTENT_UNSHOWN, /* the same: the first byte of a VP8 frame, which loses its show_frame bit */
    EXTENT_SOUND,   /* the bytes of the cut's PCM */
    EXTENT_SECTION, /* it is the number of a section, which has extents of its own */
};

/* It ends where the next one starts. */
struct extent {
    int64_t start, from;
    enum extent_kind kind;
};

struct extents {
    struct buffer made; /* what is appended here becomes the file's next bytes */
    struct extent *items;
    size_t count, capacity;
    int64_t listed; /* the bytes that `items` stand for */
    size_t made_listed;
};

/* The file's size so far. */
static inline int64_t extents_size(const struct extents *extents)
{
    return extents->listed + (int64_t)(extents->made.size - extents->made_listed);
}

void extents_add(struct extents *extents, enum extent_kind kind, int64_t from, int64_t size);
/* After this, `items` has all of the file. */
bool extents_finish(struct extents *extents, struct error *err);
void extents_free(struct extents *extents);
/* The heap that it holds. */
size_t extents_cost(const struct extents *extents);

/* The number of the extent that holds a position of the file. */
size_t extents_find(const struct extents *extents, int64_t position);

/* Where an extent lies in the file. */
static inline struct range extents_range(const struct extents *extents, size_t number)
{
    bool is_last = number + 1 == extents->count;
    return (struct range){extents->items[number].start,
                          is_last ? extents->listed : extents->items[number + 1].start};
}
