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

/* The same by a scan of all packets, whatever the container: for an MP4 whose tables can't be
 * trusted. The result is no `plain_mp4`. A remote video above `scan_limit=` is EREFUSED. */
struct track *track_open_scanned(struct request *req, const struct region *bytes, struct digest id,
                                 struct buffer *first_bytes);
