/* Writes keyframe indexes, byte for byte as Paimon does. */
#pragma once

#include "core/pack/keyframes.h"

enum index_format { INDEX_NONE, INDEX_V1, INDEX_V2_RAW, INDEX_V2_DELTA_ZLIB };

/* Appends the index of a video of `video_length` bytes; INDEX_NONE appends nothing. What a reader
 * would reject is EDAMAGED, and more than the format holds is EREFUSED. */
bool index_write(struct request *req, const struct keyframes *keyframes, int64_t video_length,
                 enum index_format format, struct buffer *out);
