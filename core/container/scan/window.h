/* The blocks of a video that a scan has read last. The demuxer reads through it, so a packet can be
 * compared with the stored bytes at no further cost. For one thread at a time.
 *
 * A load fails at the request's deadline. If the window is `patient`, each load earns it credit. */
#pragma once

#include "core/io/readahead.h"
#include "core/io/source.h"

enum { WINDOW_BLOCKS = 8, LONGEST_PEEK = 256 };

/* Start with zeros and `video`. */
struct window {
    struct region video;
    bool patient;
    struct patience patience;
    int64_t farthest_read; /* by window_read */
    bool failed;           /* a read of the source has, or the time was up */

    struct window_block {
        struct range range;
        uint8_t *bytes;
        int64_t used_at;
    } blocks[WINDOW_BLOCKS];
    const struct window_block *latest;
    int64_t uses;
    uint8_t joined[LONGEST_PEEK];
};

static inline int64_t window_cost(const struct region *video)
{
    return min64(video->length, WINDOW_BLOCKS * READAHEAD_BLOCK);
}

void window_free(struct window *window);

/* `context` is a window, and `range` lies in the video. */
bool window_read(struct request *req, void *context, struct range range, uint8_t *out);

/* For window_peek. */
struct cursor window_fetch(struct request *req, struct window *window, int64_t position,
                           int64_t least);

/* Some of the bytes from `position` on, until the next call: at least `least`, which is 1 to
 * LONGEST_PEEK, unless the video ends sooner. After an error the cursor has failed. */
static inline struct cursor window_peek(struct request *req, struct window *window,
                                        int64_t position, int64_t least)
{
    const struct window_block *block = window->latest;
    if (!block || position < block->range.start || position + least > block->range.end)
        return window_fetch(req, window, position, least);
    return cursor_of(block->bytes + (position - block->range.start),
                     (size_t)(block->range.end - position));
}
