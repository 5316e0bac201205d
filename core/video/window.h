/* A stretch of a video as a video of its own. It shares the whole video's track, and counts frames,
 * GOPs and times from its own start. */
#pragma once

#include "core/video/location.h"

struct video;

/* In a file of its own, which is open. A window of no frames gives the whole video. */
struct video_location window_location(struct source *source, struct video_window window);

/* Whether windows can be laid on a video. */
bool window_check_whole(const struct video *whole, struct error *err);

/* Seconds on the stream's own clock, which need not start at 0. */
struct timed_frame {
    int64_t frame;
    double start, end;
};
/* The frame of such a video whose start is nearest. */
struct timed_frame window_nearest_frame(const struct video *whole, double seconds);

/* For open.c: fills `video`, which has its location and its `whole`. */
bool window_open(struct request *req, struct video *video);
