/* The provider for version 2 indexes: the directory in memory, and pages through the cache. */
#pragma once

#include "core/pack/index_format.h"

struct index_header {
    struct region region;
    int64_t video_length;
    int version;
    enum index_codec codec;
    int64_t count, range_count;
    int64_t ranges_at, ranges_end;
    int64_t entries_at; /* past the ranges, and the directory if there is one */
};

/* `bytes` start the index and reach at least `entries_at`. Takes over `ranges`, even if it fails.
 */
struct keyframes *index_paged_new(const struct index_header *header, struct cursor bytes,
                                  struct range *ranges, struct error *err);
