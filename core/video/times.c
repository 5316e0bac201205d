/* Times are compared exactly, as nanoseconds times the timescale. */
#include "core/video/times.h"

#include "core/base/clock.h"
#include "core/video/open_video.h"

int64_t video_pts(const struct video *video, int64_t track_time)
{
    const struct track_clock *clock = &video->track->clock;
    return (track_time - video->pts_origin) / clock->tick + clock->base;
}

int64_t video_played_time(const struct video *video, int64_t frame)
{
    return edits_time(&video->edits, frame);
}

/* For the count of frames, the end. */
static int64_t ticks_to(const struct video *video, int64_t frame)
{
    return video_played_time(video, frame) - video->first_pts;
}

double video_seconds(const struct video *video, int64_t frame)
{
    return (double)ticks_to(video, frame) / (double)video->track->timescale;
}

/* How far `time` lies after the start of `frame`. People type rounded times, so within a
 * millisecond, or a quarter of a frame beside it if that is less, it counts as 0. */
static int side_of(const struct video *video, int64_t frame, int64_t time)
{
    int64_t timescale = video->track->timescale;
    int64_t start = ticks_to(video, frame);
    int128 distance = (int128)time * timescale - (int128)start * SECONDS(1);
    int side = (distance > 0) - (distance < 0);
    if (distance * side > (int128)MILLISECONDS(1) * timescale)
        return side;
    int64_t beside = frame + side < 0 || frame + side > video_frame_count(video) ? -side : side;
    int128 length = (int128)(ticks_to(video, frame + beside) - start) * beside * SECONDS(1);
    return distance * side * 4 > length ? side : 0;
}

/* The first frame that starts at `time` or later; past the count of frames if even the end is
 * before it. */
static int64_t first_from(const struct video *video, int64_t time)
{
    int64_t frame;
    FIND_FIRST(frame, 0, video_frame_count(video) + 1, side_of(video, at, time) <= 0);
    return frame;
}

static bool past_the_end(const struct video *video, struct error *err)
{
    return error_set(err, ENOENT, "the video ends at %.3f s",
                     video_seconds(video, video_frame_count(video)));
}

bool video_frame_at(const struct video *video, int64_t time, int64_t *frame, struct error *err)
{
    int64_t count = video_frame_count(video);
    int64_t after;
    FIND_FIRST(after, 0, count + 1, side_of(video, at, time) < 0);
    if (after == 0 || after > count)
        return past_the_end(video, err);
    *frame = after - 1;
    return true;
}

bool video_frames_between(const struct video *video, int64_t from, int64_t to, struct frames *out,
                          struct error *err)
{
    int64_t count = video_frame_count(video);
    *out = (struct frames){first_from(video, from), to < 0 ? count : first_from(video, to)};
    if (out->first >= count || out->end > count)
        return past_the_end(video, err);
    if (out->first >= out->end)
        return error_set(err, ENOENT, "no frame starts in that time");
    return true;
}
