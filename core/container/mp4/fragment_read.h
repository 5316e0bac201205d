/* Finds all moofs of a fragmented file, and reads none of its payload that it can avoid. Those of a
 * remote file are fetched many at once, and kept in the cache directory as they come: after a
 * timeout the next try goes on from there, and once all are there it takes no request. */
#pragma once

#include "core/container/mp4/fragments.h"
#include "core/pack/keyframes.h"

/* Adds those from `start` on, which is the end of the moov, unless `fragments` become irregular.
 * `stored` is the video's keyframe index, or NULL. */
bool fragment_read_all(struct request *req, const struct region *bytes,
                       const struct keyframes *stored, int64_t start, struct fragments *fragments);
