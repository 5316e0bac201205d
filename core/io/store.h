/* One shelf of the cache directory: immutable files by key, bounded in total, checksummed block by
 * block, private to the user, and shared safely between processes. A shelf that cannot be used only
 * makes things slower. Thread-safe. */
#pragma once

#include "core/io/source.h"

/* An entry as an open local source, which holds a descriptor and outlives eviction; NULL if there
 * is none. A read that finds a wrong checksum removes the entry and fails with EIO. */
struct source *store_open(struct store *store, struct digest key);

/* Writes an entry through a descriptor, which may seek, and opens it as store_open would. Where the
 * shelf is off, full or read-only, it goes to an unnamed temporary file instead, so `write` may be
 * called a second time. */
struct source *store_make(struct store *store, struct digest key,
                          bool (*write)(void *context, int descriptor, struct error *err),
                          void *context, struct error *err);
