/* One version of one file or object: a path, an http(s):// URL or an s3:// URI. Once it is open,
 * a read gives that version's bytes or fails with ESTALE. Counted by reference; thread-safe.
 * Errors don't name the source: the caller adds `name`. */
#pragma once

#include "core/base/numbers.h"
#include "core/io/io.h"

#include <time.h>

/* What tells one version of a source from another. */
struct source_version {
    int64_t size;
    struct timespec mtime;
    const char *tag; /* the ETag as the server sent it, or device and inode; may be NULL */
};

struct source {
    struct io *io;
    const char *uri;  /* may hold secrets: never show it */
    const char *name; /* for messages and JSON: no password, no query; a local path is absolute */
    bool remote;
    /* Once it is open: */
    struct source_version version;
    struct digest id; /* of the URI and the version */
};

/* Opening a remote source takes one request, which brings the bytes that are needed first. */
enum source_edge { SOURCE_HEAD, SOURCE_TAIL };
enum { SOURCE_EDGE_SIZE = 16384 };

/* No I/O. With `version`, from a listing, it is open at once; else pass NULL. */
struct source *source_new(struct io *io, const char *uri, const struct source_version *version,
                          struct error *err);
/* Learns the version, unless it is known. A failure is not remembered. */
bool source_open(struct request *req, struct source *source, enum source_edge edge);
bool source_is_open(const struct source *source);

struct source *source_retain(struct source *source);
/* Takes NULL too. */
void source_release(struct source *source);

/* All of `range` or an error, past every cache. The source must be open. */
bool source_read(struct request *req, struct source *source, struct range range, void *out);

/* The same for footers, indexes and moovs, which the caller keeps in decoded form: it takes bytes
 * that are already in memory or in the cache directory, and keeps a remote source's there. */
bool source_read_metadata(struct request *req, struct source *source, struct range range,
                          void *out);

/* The same, but a request brings all that is missing of `near`, unless that is empty. */
bool source_read_metadata_near(struct request *req, struct source *source, struct range range,
                               struct range near, void *out);

/* A stretch of a source that is a file in its own right: a video in a pack, or an index. */
struct region {
    struct source *source;
    int64_t offset, length;
    struct range near; /* optional: the source's bytes around it, to fetch along with it */
};

/* For a range that may come from untrusted bytes: outside of `size` bytes is EDAMAGED. */
static inline bool range_check(struct range range, int64_t size, struct error *err)
{
    if (range.start < 0 || range.end < range.start || range.end > size)
        return error_set(err, EDAMAGED, "bytes %lld to %lld lie past the end, at %lld",
                         (long long)range.start, (long long)range.end, (long long)size);
    return true;
}

/* `range` counts from the region's start, and is checked. */
static inline bool region_read_metadata(struct request *req, const struct region *region,
                                        struct range range, void *out)
{
    if (!range_check(range, region->length, &req->error))
        return false;
    struct range whole = {region->offset + range.start, region->offset + range.end};
    return source_read_metadata_near(req, region->source, whole, region->near, out);
}
