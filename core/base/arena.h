/* Many small allocations that end together. All zeros is an empty arena. Not thread-safe. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/error.h"

struct arena {
    struct arena_block *blocks;
    size_t size; /* bytes of heap */
};

/* Zeroed memory for `count` items, or NULL and an error. A count of 0 succeeds. */
void *arena_allocate(struct arena *arena, size_t count, size_t size, struct error *err);
/* A copy, which a zero byte follows. */
char *arena_copy(struct arena *arena, struct cursor bytes, struct error *err);
char *arena_text(struct arena *arena, const char *text, struct error *err);
/* Leaves it empty. */
void arena_free(struct arena *arena);
