/* The blocks of a video that a scan has read last. The demuxer reads through it, so a packet can be
 * compared with the stored bytes at no further cost. For one thread at a time.
 *
 * A load fails at the request's deadline. If the window is `patient`, each load earns it credit.
 *
 * A scan that was cut off has to read some blocks again: the header, and what follows its restart
 * point. The cache directory can hold those until it is done, so that every try gets further. */
#pragma once

#include "core/io/readahead.h"
#include "core/io/source.h"

enum { WINDOW_BLOCKS = 8, LONGEST_PEEK = 256 };

/* Start with zeros and the first group. */
struct scan_window {
    struct region video;
    struct digest key; /* the record's */
    bool patient;
    struct patience patience;
    bool finds_kept, keeps; /* blocks in the cache directory */
    int64_t least_ahead;    /* the blocks to have under way, before the pace is known */

    bool could_not_keep;
    int64_t loads, fetches; /* of blocks; the latter from a server */
    int64_t farthest_read;  /* by scan_window_read */
    bool failed;            /* a read of the source has, or the time was up */

    struct scan_block {
        struct range range;
        uint8_t *bytes;
        int64_t used_at;
    } blocks[WINDOW_BLOCKS];
    const struct scan_block *latest;
    int64_t uses;
    uint8_t joined[LONGEST_PEEK];
};

static inline int64_t scan_window_cost(const struct region *video)
{
    return min64(video->length, WINDOW_BLOCKS * READAHEAD_BLOCK);
}

void scan_window_free(struct scan_window *window);
/* Removes what any window has kept of this video. */
void scan_window_remove_kept(const struct region *video, struct digest key);

/* `context` is a window, and `range` lies in the video. */
bool scan_window_read(struct request *req, void *context, struct range range, uint8_t *out);

/* For scan_window_peek. */
struct cursor scan_window_fetch(struct request *req, struct scan_window *window, int64_t position,
                                int64_t least);

/* Some of the bytes from `position` on, until the next call: at least `least`, which is 1 to
 * LONGEST_PEEK, unless the video ends sooner. After an error the cursor has failed. */
static inline struct cursor scan_window_peek(struct request *req, struct scan_window *window,
                                             int64_t position, int64_t least)
{
    const struct scan_block *block = window->latest;
    if (!block || position < block->range.start || position + least > block->range.end)
        return scan_window_fetch(req, window, position, least);
    return cursor_of(block->bytes + (position - block->range.start),
                     (size_t)(block->range.end - position));
}
