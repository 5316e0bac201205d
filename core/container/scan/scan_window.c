#include "core/container/scan/scan_window.h"

#include "core/io/disk_cache.h"
#include "core/io/range_cache.h"
#include "core/io/read.h"

#include <assert.h>
#include <stdlib.h>

enum { REQUESTS_AHEAD = 16, AHEAD_SHARE = 32 };

void scan_window_free(struct scan_window *window)
{
    for (int i = 0; i < WINDOW_BLOCKS; i++)
        free(window->blocks[i].bytes);
}

/* A key is a hash, so those made by adding to it collide no more than keys do. */
static struct digest key_of_block(struct digest key, int64_t start)
{
    key.words[1] += 1 + (uint64_t)(start / READAHEAD_BLOCK);
    return key;
}

void scan_window_remove_kept(const struct region *video, struct digest key)
{
    for (int64_t start = 0; start < video->length; start += READAHEAD_BLOCK)
        disk_cache_remove(video->source->io->tables, key_of_block(key, start));
}

/* It reads ahead as for a file, but in smaller requests: on a slow link, one that outlasts the
 * deadline is lost with its process. */
static bool fetch(struct request *req, const struct scan_window *window, struct range range,
                  uint8_t *out)
{
    const struct region *video = &window->video;
    struct source *source = video->source;
    range = (struct range){video->offset + range.start, video->offset + range.end};
    if (!range_check(range, source->version.size, &req->error))
        return false;
    struct readahead_step step = {
        .id = source->id,
        .unit = range,
        .next = range.end,
        .limit = min64(video->offset + video->length, source->version.size),
        .blocks = true,
        .asked = range,
        .missing = range_cache_first_missing(source, range),
    };
    struct readahead_advice advice = readahead_advise(source->io->readahead, &step);
    int64_t blocks = (advice.ahead.end - range.start) / REQUESTS_AHEAD / READAHEAD_BLOCK;
    range_cache_prefetch(source, advice.ahead, max64(blocks, 1) * READAHEAD_BLOCK);
    int64_t least = min64(window->least_ahead, REQUESTS_AHEAD) * READAHEAD_BLOCK;
    least = min64(least, source->io->options.memory / AHEAD_SHARE);
    least -= least % READAHEAD_BLOCK;
    range_cache_prefetch(source, (struct range){range.end, min64(range.end + least, step.limit)},
                         READAHEAD_BLOCK);
    struct span_reader reader = {source};
    bool ok = range_cache_read(req, &reader, range, range, out);
    range_cache_end_reading(&reader);
    return ok;
}

/* What was kept is no wait for the network, and so earns credit. */
static bool read_block(struct request *req, struct scan_window *window, struct range range,
                       uint8_t *out)
{
    const struct region *video = &window->video;
    if (!video->source->remote)
        return region_read_range(req, video, &hint_direct, range, out);
    struct disk_cache *disk = video->source->io->tables;
    struct digest key = key_of_block(window->key, range.start);
    size_t size = (size_t)range_length(range);
    if (window->finds_kept && disk_cache_get(disk, key, out, size)) {
        request_credit(req, window->patience, clock_now());
        return true;
    }
    if (!fetch(req, window, range, out))
        return false;
    window->fetches++;
    if (window->keeps) {
        bool kept = disk_cache_put(req, disk, key, out, size);
        window->could_not_keep |= !kept && !request_is_over(req);
    }
    return true;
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
    if (!read_block(req, window, range, block->bytes))
        return false;
    window->loads++;
    window->failed = false;
    block->range = range;
    return true;
}

/* The bytes from `position`, which is in the video, to the end of its block. */
static struct cursor rest_of_block(struct request *req, struct scan_window *window,
                                   int64_t position)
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
