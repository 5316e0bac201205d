/* Stream-copies a video of any allowed container into a plain MP4 or QuickTime file: its first
 * video stream, and its first audio stream where the file can hold that too. */
#pragma once

#include "core/io/source.h"

/* Writes to `descriptor`, which can seek. What MP4 can't hold of the video is EREFUSED.
 * `lost_audio` becomes the codec of audio that had to be left out, or NULL. While the copy
 * advances, so does the request's deadline. */
bool remux_write(struct request *req, const struct region *video, int descriptor,
                 const char **lost_audio);
