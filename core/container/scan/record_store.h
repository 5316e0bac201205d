/* Where the records of scans are kept: in the cache directory, and a checkpoint in memory too.
 * Thread-safe. */
#pragma once

#include "core/container/scan/record.h"

/* Fills in a video's complete record, after scanning what is missing of it. `id` is as for
 * track_open. Returns the record's file, which the caller releases. Free the record even if this
 * fails. */
struct source *record_store_get(struct request *req, const struct region *video, struct digest id,
                                struct scan_record *out);
