/* What a shelf takes on disk, shared between processes through a locked file. Entries are spread
 * over buckets by their keys, so a few buckets are a fair sample to evict the oldest from, and
 * walking them corrects their counts. Counts err upwards when a process is killed. */
#pragma once

#include "core/base/error.h"

#include <stdint.h>

enum { LEDGER_BUCKETS = 256, LEDGER_PAGE = 4096 };

/* Bucket number N of the shelf at `path` is its directory named "%02x". */
struct ledger {
    const char *path;
    int file;
    struct {
        int64_t hand; /* the bucket at which the next eviction starts */
        int64_t used[LEDGER_BUCKETS];
    } counts;
};

/* Gives up with ETIMEDOUT if another process keeps the lock, as a stopped one would. */
bool ledger_lock(struct ledger *ledger, const char *path, struct error *err);
void ledger_unlock(struct ledger *ledger);

/* Counts `cost` more bytes in `bucket`, after evicting enough to stay within `limit`. */
bool ledger_add(struct ledger *ledger, unsigned bucket, int64_t cost, int64_t limit,
                struct error *err);

/* Drafts with names are what a killed writer leaves where there are no unnamed files. */
void ledger_remove_old_drafts(const char *path);
