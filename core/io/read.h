/* Payload reads, through the range cache and the disk cache, with readahead. A local source is read
 * directly. All offsets are the source's. Thread-safe. */
#pragma once

#include "core/io/source.h"

/* What to fetch when a read misses, and what a reader that goes in order would want next. */
struct fetch_plan {
    /* The bytes that belong together, such as a GOP's. Up to 16 MiB, what is missing of them comes
     * in one request. A larger unit is read in blocks, with readahead inside it. */
    struct range unit;
    /* Where the following unit starts, or -1 if there is no such order. Units may overlap. */
    int64_t next;
    /* Readahead for following units stops here. */
    int64_t limit;
};

struct piece {
    struct range range; /* inside the plan's unit */
    void *out;
};

bool fetch_pieces(struct request *req, struct source *source, const struct fetch_plan *plan,
                  const struct piece *pieces, size_t count);

static inline bool fetch_range(struct request *req, struct source *source,
                               const struct fetch_plan *plan, struct range range, void *out)
{
    return fetch_pieces(req, source, plan, &(struct piece){range, out}, 1);
}

/* Reads from a region that is served whole, such as `video.mp4`. `range` counts from its start. */
bool fetch_region(struct request *req, const struct region *region, struct range range, void *out);
