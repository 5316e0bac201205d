/* One part of the cache directory: immutable entries by key, bounded in total, checksummed block by
 * block, private to the user, and shared safely between processes. A disk cache that cannot be used
 * only makes things slower. Thread-safe. */
#pragma once

#include "core/io/source.h"

/* The part `name` of the cache directory in `io->options`. A `limit` of 0 turns it off. No I/O. */
struct disk_cache *disk_cache_new(struct io *io, const char *name, int64_t limit,
                                  struct error *err);
/* Takes NULL too. */
void disk_cache_free(struct disk_cache *cache);

/* Whether it has a directory, so that entries may outlive the process. */
bool disk_cache_is_on(const struct disk_cache *cache);

/* An entry as an open local source, which holds a descriptor and outlives eviction; NULL if there
 * is none. A read that finds a wrong checksum removes the entry and fails with EIO. */
struct source *disk_cache_open(struct disk_cache *cache, struct digest key);

/* Writes an entry through a descriptor, which may seek, and opens it as disk_cache_open would.
 * Where the cache is off, full or read-only, it goes to an unnamed temporary file instead, so
 * `write` may be called a second time. */
struct source *disk_cache_make(struct request *req, struct disk_cache *cache, struct digest key,
                               bool (*write)(struct request *req, void *context, int descriptor),
                               void *context);

/* Whether there is a sound entry of exactly `size` bytes. If not, `out` holds nothing of use. */
bool disk_cache_get(struct disk_cache *cache, struct digest key, void *out, size_t size);
/* Keeps the bytes if it can, and says whether it did. It leaves the request's error alone. */
bool disk_cache_put(struct request *req, struct disk_cache *cache, struct digest key,
                    const void *data, size_t size);
void disk_cache_remove(struct disk_cache *cache, struct digest key);

/* Lets one process make an entry while others wait for it. It waits for a part of the request's
 * time at most, and leaves its error alone. The result, which is -1 without a lock, goes to
 * disk_cache_unlock. */
int disk_cache_lock(struct request *req, struct disk_cache *cache, struct digest key);
void disk_cache_unlock(int lock);

/* Stretches of the source `id`, which can be read back in other cuts than they were written in.
 * disk_cache_get_ends fills in what the cache has at both ends of `range`, and returns what is
 * left. */
struct range disk_cache_get_ends(struct disk_cache *cache, struct digest id, struct range range,
                                 void *out);
void disk_cache_put_range(struct request *req, struct disk_cache *cache, struct digest id,
                          struct range range, const void *data);
