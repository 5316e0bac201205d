/* For open.c: a stretch of a video as a video of its own. It shares the whole video's track, and
 * counts frames, GOPs and times from its own start. */
#pragma once

#include "core/video/location.h"

struct video;

/* Fills `video`, which has its location and its `whole`. A window that doesn't fit is EDAMAGED. */
bool window_open(struct request *req, struct video *video);
