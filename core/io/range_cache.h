/* The range cache: spans of remote sources, which don't overlap, each either in memory or on its
 * way there. No byte is fetched twice at once; if the reader who fetches a span is cancelled,
 * another that waits for it takes over. Below it lies the disk cache of payload. All ranges lie
 * within their source. Thread-safe. */
#pragma once

#include "core/io/source.h"

struct range_cache *range_cache_new(struct error *err);
/* After the cache that holds the bytes. Takes NULL too. */
void range_cache_free(struct range_cache *ranges);

/* The first position in `range` that no span covers, or its end. */
int64_t range_cache_first_missing(struct source *source, struct range range);

/* Keeps the last span at hand over several reads. Start with zeros and `source`. */
struct span_reader {
    struct source *source;
    struct span *held;
};

/* A miss fetches what is missing of `wanted`, which holds `range`. */
bool range_cache_read(struct request *req, struct span_reader *reader, struct range range,
                      struct range wanted, void *out);
void range_cache_end_reading(struct span_reader *reader);

/* Starts on what is missing of `range`, in parallel requests of about `chunk` bytes. They belong to
 * no reader, and end after the `timeout` option or with the pool. */
void range_cache_prefetch(struct source *source, struct range range, int64_t chunk);

/* Fills in what memory has at both ends of `range`, and returns what is left. It never waits. */
struct range range_cache_get_ends(struct source *source, struct range range, void *out);
/* Keeps bytes that came another way, if it can. It leaves the request's error alone. */
void range_cache_add(struct request *req, struct source *source, struct range range,
                     const void *data);
