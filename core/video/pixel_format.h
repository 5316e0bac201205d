/* What a Y4M of a video's upright frames says of them, apart from their size. Thread-safe. */
#pragma once

#include "core/video/properties.h"

/* It reads the first few kilobytes of one keyframe, or all of it if the headers go on, and keeps
 * the result in the cache. The rate is the video's average. */
bool video_planes(struct request *req, struct video *video, struct picture_planes *out);
