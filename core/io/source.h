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

/* A stretch of a source that is a file in its own right: a video in a pack, or an index. */
struct region {
    struct source *source;
    int64_t offset, length;
    struct range near; /* RETIRED: use the unit of a READ_METADATA hint (read.h) */
};

struct piece {
    struct range range;
    void *out;
};

struct source {
    struct io *io;
    const char *uri;  /* may hold secrets: never show it */
    const char *name; /* for messages and JSON: no password, no query; a local path is absolute */
    bool remote;
    /* Once it is open: */
    struct source_version version;
    struct digest id; /* of the URI and the version */
    struct region whole;
};

/* All of an open source. It lives as long as the source. */
static inline const struct region *region_of(const struct source *source)
{
    return &source->whole;
}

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

/* RETIRED: use region_read_range with hint_direct (read.h) */
bool source_read(struct request *req, struct source *source, struct range range, void *out);

/* RETIRED: use region_read_range with hint_metadata (read.h) */
bool source_read_metadata(struct request *req, struct source *source, struct range range,
                          void *out);

/* RETIRED: use region_read_range with a READ_METADATA hint (read.h) */
bool source_read_metadata_near(struct request *req, struct source *source, struct range range,
                               struct range near, void *out);

/* For a range that may come from untrusted bytes: outside of `size` bytes is EDAMAGED. */
static inline bool range_check(struct range range, int64_t size, struct error *err)
{
    if (range.start < 0 || range.end < range.start || range.end > size)
        return error_set(err, EDAMAGED, "bytes %lld to %lld lie past the end, at %lld",
                         (long long)range.start, (long long)range.end, (long long)size);
    return true;
}

/* RETIRED: use region_read_range with hint_metadata (read.h) */
static inline bool region_read_metadata(struct request *req, const struct region *region,
                                        struct range range, void *out)
{
    if (!range_check(range, region->length, &req->error))
        return false;
    struct range whole = {region->offset + range.start, region->offset + range.end};
    return source_read_metadata_near(req, region->source, whole, region->near, out);
}
