/* What the tables don't say and a few sample headers do: which frames are shown, and which sync
 * samples are keyframes. An ordinary video costs one small read here, or none. */
#pragma once

#include "core/video/open_video.h"

/* Sets `shown`, the codec's facts, `tables`, and all that the headers say. `first_bytes` is what is
 * at hand of the first sync sample. */
bool survey(struct request *req, struct video *video, struct cursor first_bytes);
