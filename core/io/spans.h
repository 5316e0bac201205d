/* The range cache: spans of remote sources, which don't overlap, each either in memory or on its
 * way there. No byte is fetched twice at once. Below it lies the payload shelf. Thread-safe. */
#pragma once

#include "core/io/source.h"

struct spans *spans_new(struct error *err);
/* After the cache that holds the bytes. */
void spans_free(struct spans *spans);

/* The first position in `range` that no span covers, or its end. */
int64_t spans_first_missing(struct source *source, struct range range);

/* Keeps the last span at hand over several reads. Start with zeros and `source`. */
struct span_reader {
    struct source *source;
    struct span *held;
};

/* A miss fetches what is missing of `wanted`, which holds `range`. */
bool spans_read(struct span_reader *reader, struct range range, struct range wanted, void *out,
                struct error *err);
void spans_end_reading(struct span_reader *reader);

/* Starts on what is missing of `range`, in parallel requests of about `chunk` bytes. */
void spans_prefetch(struct source *source, struct range range, int64_t chunk);

/* Fills in what memory has at both ends of `range`, and returns what is left. It never waits. */
struct range spans_get_ends(struct source *source, struct range range, void *out);
/* Keeps bytes that came another way, if it can. */
void spans_add(struct source *source, struct range range, const void *data);
