/* What every read shares: the options, the memory budget, the log and the counters. Thread-safe.
 * core/storage makes it (io_new), along with the clients that this layer only carries. */
#pragma once

#include "core/base/cache.h"
#include "core/base/log.h"
#include "core/base/options.h"
#include "core/base/pool.h"

struct io {
    struct options options;
    struct log log;
    struct cache *cache;
    struct pool *pool;
    _Atomic int64_t requests, bytes; /* sent to servers, and their bodies' bytes */
    _Atomic int64_t retries, disk_hits;
    struct disk_cache *metadata, *payload, *tables; /* in the cache directory */
    struct cache *descriptors;                      /* of local files; each costs 1 */
    struct range_cache *ranges;
    struct readahead *readahead;
    struct http *http;
    struct s3 *s3;
    struct hub *hub;
    uint64_t nonce; /* differs from process to process */
    /* Nobody would try again, so a remote scan goes on past its deadline while it advances. Set it
     * only while nothing is being read. */
    bool finishes_scans;
};

/* Fails with EFBIG if one thing, such as "the index", would take more memory than all may. */
bool io_check_memory(const struct io *io, const char *what, int64_t bytes, struct error *err);
