/* The one way to read a source. A hint says what the bytes are for, which decides how a remote
 * source's are fetched and kept. A local source is read directly, whatever the hint. Thread-safe.
 */
#pragma once

#include "core/io/source.h"

enum read_use {
    /* Past every cache: one request for each piece. */
    READ_DIRECT,
    /* Footers, indexes and moovs, which the caller keeps in decoded form. It takes bytes that are
     * already in memory or in the cache directory, and keeps new ones in the latter. */
    READ_METADATA,
    /* Through the range cache and the disk cache, with readahead. */
    READ_PAYLOAD,
    /* Payload, from a region that is read like a file, such as `video.mp4`. A small one comes in
     * one request, a large one in blocks with readahead. */
    READ_FILE,
};

/* Offsets count from the region's start. */
struct read_hint {
    enum read_use use;
    /* The bytes to fetch together. They may reach outside the region, on either side.
     * Metadata: if it holds a piece that misses, one request brings all that is missing of it.
     * Payload: such as a GOP's. It grows to hold the pieces. Up to 16 MiB, what is missing of it
     * comes in one request; a larger unit is read in blocks, with readahead inside it. */
    struct range unit;
    /* Payload: where the following unit starts, or -1 if there is no such order. Units may overlap.
     * Readahead for following units stops at the region's end. */
    int64_t next;
};

/* The hints that have no unit. */
extern const struct read_hint hint_direct, hint_metadata, hint_file;

/* Fills every piece, or fails. The source must be open. The ranges count from the region's start,
 * and may come from untrusted bytes: one outside the region or the source is EDAMAGED. */
bool region_read(struct request *req, const struct region *region, const struct read_hint *hint,
                 const struct piece *pieces, size_t count);

static inline bool region_read_range(struct request *req, const struct region *region,
                                     const struct read_hint *hint, struct range range, void *out)
{
    return region_read(req, region, hint, &(struct piece){range, out}, 1);
}

/* One request that calls source_set_version and brings the first or last `size` bytes, or all of a
 * shorter source. It sets `range` to where those lie. */
typedef bool source_probe(struct request *req, struct source *source, enum source_edge edge,
                          size_t size, void *out, struct range *range);

/* The `open` of a remote kind of source. It keeps the edge for the reads of metadata that follow,
 * and asks for only one byte if the cache directory is likely to have it. */
bool source_open_by_probe(struct request *req, struct source *source, enum source_edge edge,
                          source_probe *probe);
