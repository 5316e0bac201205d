/* The fallback track, for every container that has none of its own. The video is stream-copied once
 * into an MP4 in the cache directory, with a map back to the original's times and positions. */
#pragma once

#include "core/container/track.h"

/* As track_open. A video above `scan_limit=` is EREFUSED. */
struct track *copy_track_open(struct request *req, const struct region *bytes, struct digest id,
                              struct buffer *first_bytes);
