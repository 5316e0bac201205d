/* The track of any container that libavformat reads. One pass over the video leaves a record in the
 * cache directory: the times of its packets, and how each is put together from the stored bytes. No
 * payload is copied, and a read afterwards fetches only its own. */
#pragma once

#include "core/container/track.h"

/* As track_open_scanned. */
struct track *scan_track_open(struct request *req, const struct region *bytes, struct digest id);
