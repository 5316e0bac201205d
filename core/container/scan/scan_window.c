#include "core/container/scan/scan_window.h"

#include "core/io/read.h"

#include <assert.h>
#include <stdlib.h>

void scan_window_free(struct scan_window *window)
{
    for (int i = 0; i < WINDOW_BLOCKS; i++)
        free(window->blocks[i].bytes);
}

static bool load(struct request *req, struct scan_window *window, int64_t start,
                 struct scan_block *block)
{
    window->latest = NULL;
    block->range = (struct range){0};
    if (!block->bytes)
        block->bytes = malloc((size_t)min64(window->video.length, READAHEAD_BLOCK));
    if (!block->bytes)
        return error_memory(&req->error);
    if (window->patient)
        request_credit(req, window->patience, clock_now());
    struct range range = {start, min64(start + READAHEAD_BLOCK, window->video.length)};
    window->failed = true;
    if (!request_check(req))
        return false;
    if (!region_read_range(req, &window->video, &hint_file, range, block->bytes))
        return false;
    window->failed = false;
    block->range = range;
    return true;
}

/* The bytes from `position`, which is in the video, to the end of its block. */
static struct cursor rest_of_block(struct request *req, struct scan_window *window, int64_t position)
{
    struct scan_block *found = NULL, *oldest = window->blocks;
    for (struct scan_block *at = window->blocks; at < window->blocks + WINDOW_BLOCKS; at++) {
        if (at->range.start <= position && position < at->range.end)
            found = at;
        if (at->used_at < oldest->used_at)
            oldest = at;
    }
    if (!found) {
        found = oldest;
        if (!load(req, window, position - position % READAHEAD_BLOCK, found))
            return (struct cursor){.failed = true};
    }
    found->used_at = ++window->uses;
    window->latest = found;
    return cursor_of(found->bytes + (position - found->range.start),
                     (size_t)(found->range.end - position));
}

bool scan_window_read(struct request *req, void *context, struct range range, uint8_t *out)
{
    struct scan_window *window = context;
    assert(range.start >= 0 && range.end <= window->video.length);
    window->farthest_read = max64(window->farthest_read, range.end);
    while (range.start < range.end) {
        struct cursor bytes = rest_of_block(req, window, range.start);
        if (bytes.failed)
            return false;
        int64_t size = min64((int64_t)bytes.left, range_length(range));
        memcpy(out, bytes.data, (size_t)size);
        out += size;
        range.start += size;
    }
    return true;
}

struct cursor scan_window_fetch(struct request *req, struct scan_window *window, int64_t position,
                           int64_t least)
{
    assert(position >= 0 && least >= 1 && least <= LONGEST_PEEK);
    least = min64(least, window->video.length - position);
    if (least <= 0)
        return cursor_of(window->joined, 0);
    struct cursor bytes = rest_of_block(req, window, position);
    if (bytes.failed || (int64_t)bytes.left >= least)
        return bytes;
    if (!scan_window_read(req, window, (struct range){position, position + least}, window->joined))
        return (struct cursor){.failed = true};
    return cursor_of(window->joined, (size_t)least);
}
