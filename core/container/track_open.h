/* Chooses the kind of track for a video's bytes. */
#pragma once

#include "core/container/track.h"
#include "core/pack/keyframes.h"

/* `id` stands for this version of these bytes, and names what the cache directory keeps of them.
 * `index` is the video's stored one, which saves requests, or NULL.
 *
 * Appends to `first_bytes` the start of the first sync packet, as far as opening happened to read
 * it. The track holds on to its source. */
struct track *track_open(struct request *req, const struct region *bytes, struct digest id,
                         const struct keyframes *index, struct buffer *first_bytes);
