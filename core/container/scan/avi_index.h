/* Takes a record from an AVI's own index, idx1 or OpenDML, in place of a scan. That says enough if
 * every chunk is a picture of its own, as in MJPEG or HuffYUV, and any sound is PCM. */
#pragma once

#include "core/container/scan/recorder.h"

/* Whether a video starts as an AVI does. */
bool avi_index_may_serve(struct request *req, const struct region *video, bool *may);

/* For an empty record, and a demuxer that has just been opened. If the index says enough, the
 * record becomes complete. Otherwise nothing changes. */
bool avi_index_record(struct request *req, struct recorder *recorder);
