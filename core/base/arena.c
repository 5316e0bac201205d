#include "core/base/arena.h"

#include "core/base/numbers.h"

#include <stdlib.h>

enum { ALIGNMENT = 8, SMALLEST_BLOCK = 1024, LARGEST_BLOCK = 65536 };

struct arena_block {
    struct arena_block *older;
    size_t used, size;
    uint64_t data[];
};

void *arena_allocate(struct arena *arena, size_t count, size_t size, struct error *err)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) {
        (void)error_memory(err);
        return NULL;
    }
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct arena_block *block = arena->blocks;
    if (!block || bytes > block->size - block->used) {
        int64_t usual = clamp64((int64_t)arena->size, SMALLEST_BLOCK, LARGEST_BLOCK);
        size_t room = (size_t)max64(usual, (int64_t)bytes);
        block = allocate(1, sizeof *block + room, err);
        if (!block)
            return NULL;
        *block = (struct arena_block){arena->blocks, 0, room};
        arena->blocks = block;
        arena->size += sizeof *block + room;
    }
    block->used += bytes;
    return block->data + (block->used - bytes) / ALIGNMENT;
}

char *arena_copy(struct arena *arena, struct cursor bytes, struct error *err)
{
    char *copy = arena_allocate(arena, bytes.left + 1, 1, err);
    if (copy && bytes.left)
        memcpy(copy, bytes.data, bytes.left);
    return copy;
}

char *arena_text(struct arena *arena, const char *text, struct error *err)
{
    return arena_copy(arena, cursor_of(text, strlen(text)), err);
}

void arena_free(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *older; block; block = older) {
        older = block->older;
        free(block);
    }
    *arena = (struct arena){0};
}
