/* One version of one file or object, wherever it is stored. Once it is open, a read (read.h) gives
 * that version's bytes or fails with ESTALE. core/storage makes sources from paths and URIs.
 * Counted by reference; thread-safe. Errors don't name the source: the caller adds `name`. */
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

/* A stretch of a source that is a file in its own right: a video in a pack, or an index. It holds
 * no reference. */
struct region {
    struct source *source;
    int64_t offset, length;
};

/* Bytes to read, and where they go. */
struct piece {
    struct range range;
    void *out;
};

/* Opening a remote source takes one request, which brings the bytes that are needed first. */
enum source_edge { SOURCE_HEAD, SOURCE_TAIL };
enum { SOURCE_EDGE_SIZE = 16384 };

/* What a kind of storage implements. `read` and `copy` run on many threads at once. */
struct source_ops {
    bool remote; /* a read is a request, so bytes are worth caching and reading ahead */
    /* Calls source_set_version. It runs on one thread at a time, and only while it is not open. */
    bool (*open)(struct request *req, struct source *source, enum source_edge edge);
    /* Past every cache. The ranges count from `base`, lie within the version, and may be empty. */
    bool (*read)(struct request *req, struct source *source, int64_t base,
                 const struct piece *pieces, size_t count);
    /* Optional. Appends a region to the file `to` within the kernel, as far as that works, and
     * sets `done` to the bytes copied. */
    bool (*copy)(struct request *req, const struct region *from, int to, int64_t *done);
    /* Optional. Frees what the implementation's own members hold. */
    void (*free)(struct source *source);
};

/* Whether an open source can be used at all. */
struct source_check {
    bool (*run)(struct request *req, struct source *source, void *context);
    void *context;
};

/* Opens a source in place of its `ops->open`, and may refuse the version that it finds. `check`
 * may be NULL. */
struct source_gate {
    bool (*open)(struct request *req, struct source_gate *gate, struct source *source,
                 enum source_edge edge, const struct source_check *check);
};

/* The first member of each implementation's own structure. */
struct source {
    const struct source_ops *ops;
    struct io *io;
    const char *uri;  /* may hold secrets: never show it */
    const char *name; /* for messages and JSON: no password, no query; a local path is absolute */
    bool remote;
    struct source_gate *gate; /* optional; set before the source is shared */
    /* Optional, likewise: how much of its edge opening brings, if that is more than usual. */
    int64_t edge_size;
    bool was_open;                /* source_close has closed it */
    struct timespec former_mtime; /* what it had then */
    int64_t guess_until;          /* for the gate: until when it may go by the version of then */

    /* Once it is open: */
    bool persistent; /* remote, and its version is exact enough to key the cache directory */
    struct source_version version;
    struct digest id; /* of the URI and the version */
    struct region whole;

    /* For source.c: */
    atomic_uint references;
    atomic_bool open;
    int64_t cost;
};

/* Learns the version, unless it is known. Those who open one source at once share one attempt. A
 * failure is not remembered. */
bool source_open(struct request *req, struct source *source, enum source_edge edge);
/* The same, but a gate that has yet to settle on a version shows a stand-in to `check` first. If
 * that fails, the source stays closed: the file may be half copied. */
bool source_open_checked(struct request *req, struct source *source, enum source_edge edge,
                         const struct source_check *check);
bool source_is_open(const struct source *source);
/* Makes the next source_open learn the version anew; until then `version` is only a guess. False,
 * and nothing is done, unless the caller holds the only reference. */
bool source_close(struct source *source);

struct source *source_retain(struct source *source);
/* Takes NULL too. */
void source_release(struct source *source);

/* All of an open source. It lives as long as the source. */
static inline const struct region *region_of(const struct source *source)
{
    return &source->whole;
}

/* For a range that may come from untrusted bytes: outside of `size` bytes is EDAMAGED. */
static inline bool range_check(struct range range, int64_t size, struct error *err)
{
    if (range.start < 0 || range.end < range.start || range.end > size)
        return error_set(err, EDAMAGED, "bytes %lld to %lld lie past the end, at %lld",
                         (long long)range.start, (long long)range.end, (long long)size);
    return true;
}

/* The rest is for implementations of source_ops. */

/* `size` zeroed bytes that start with a source, whose `uri` and `name` are a copy of `uri`. */
void *source_allocate(struct io *io, const struct source_ops *ops, size_t size, const char *uri,
                      struct error *err);
/* Counts memory against the budget for as long as the source lives. Only before it is open. */
void source_charge(struct source *source, int64_t bytes);
/* Sets the version, which it copies, and the identity. Only before the source is open. */
bool source_set_version(struct source *source, const struct source_version *version,
                        struct error *err);
/* Opens a new source without I/O, at a version that is known from elsewhere, such as a listing. */
bool source_open_at(struct source *source, const struct source_version *version, struct error *err);
