/* Paimon's stored keyframe indexes, versions 1 and 2. */
#pragma once

#include "core/pack/keyframes.h"

/* Opens the index of a video of `video_length` bytes; it retains the source. An unknown version or
 * codec is EREFUSED, and a wrong checksum, order or bound is EDAMAGED. */
struct keyframes *index_open(struct request *req, const struct region *index, int64_t video_length);

/* An index of up to this size is read and checked whole when it is opened. */
enum { INDEX_SMALL = 65536 };

/* The same for an index whose bytes are all at hand. It copies what it needs and never reads. */
struct keyframes *index_open_bytes(struct request *req, const struct region *index,
                                   struct cursor bytes, int64_t video_length);
