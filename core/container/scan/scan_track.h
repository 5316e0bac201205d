/* The track of any container that libavformat reads. One pass over the video leaves a record in the
 * cache directory: the times of its packets, and how each is put together from the stored bytes. No
 * payload is copied, and a read afterwards fetches only its own. */
#pragma once

#include "core/container/track.h"

/* As track_open, but whatever the container: also for an MP4 whose tables can't be trusted. The
 * result is no `plain_mp4`. A remote video above `scan_limit=` is EREFUSED. */
struct track *scan_track_open(struct request *req, const struct region *bytes, struct digest id);
