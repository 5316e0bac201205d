/* Frames by time, and times of frames. No I/O; thread-safe. */
#pragma once

#include "core/video/properties.h"

/* These times are nanoseconds from the first frame. One past the video's end is ENOENT. */
bool video_frame_at(const struct video *video, int64_t time, int64_t *frame, struct error *err);
/* The frames that start in [from, to); a `to` of -1 is the end. */
bool video_frames_between(const struct video *video, int64_t from, int64_t to, struct frames *out,
                          struct error *err);

/* Seconds from the first frame to the start of `frame`, or for the count of frames to the end. */
double video_seconds(const struct video *video, int64_t frame);
/* The same in the track's timescale and on its time line: a frame's pts, unless the track has
 * several edits (core/container/edit_list.h). */
int64_t video_played_time(const struct video *video, int64_t frame);
/* A played time, as libavformat reports it for the stored bytes. */
int64_t video_pts(const struct video *video, int64_t track_time);
