/* What a disk cache takes on disk, shared between processes through a locked file. Entries are
 * spread over buckets by their keys, so a few buckets are a fair sample to evict the oldest from,
 * and walking them corrects their counts. Counts err upwards when a process is killed. */
#pragma once

#include "core/base/request.h"

enum { DISK_USAGE_BUCKETS = 256, DISK_USAGE_PAGE = 4096 };

/* Bucket number N of the cache at `path` is its directory named "%02x". */
struct disk_usage {
    const char *path;
    int file;
    struct {
        int64_t next_bucket; /* at which the next eviction starts */
        int64_t used[DISK_USAGE_BUCKETS];
    } counts; /* the file's content */
};

/* Excludes other threads and processes. Gives up with ETIMEDOUT if one keeps the lock, as a stopped
 * process would. `path` must outlive the lock. */
bool disk_usage_lock(struct request *req, struct disk_usage *usage, const char *path);
void disk_usage_unlock(struct disk_usage *usage);

/* Counts `cost` more bytes in `bucket`, after evicting enough to stay within `limit`. Once for each
 * lock. */
bool disk_usage_add(struct disk_usage *usage, unsigned bucket, int64_t cost, int64_t limit,
                    struct error *err);

/* Drafts with names are what a killed writer leaves where there are no unnamed files. */
void disk_usage_remove_old_drafts(const char *path);
