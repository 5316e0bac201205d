/* A video in another container is stream-copied once into an MP4 in the cache directory. */
#pragma once

#include "core/video/open_video.h"

/* Points `video->media` at the copy, and sets `video->map`. */
bool copy_open(struct request *req, struct video *video);
void copy_close(struct video *video);
