#include "core/video/window.h"

#include "core/video/gops.h"
#include "core/video/open_video.h"
#include "core/video/times.h"

#include <stddef.h>

struct video_location window_location(struct source *source, struct video_window window)
{
    return (struct video_location){
        .bytes = *region_of(source), .index.source = source, .number = -1, .window = window};
}

bool window_check_whole(const struct video *whole, struct error *err)
{
    if (whole->edits.count > 1)
        return error_set(err, EREFUSED, "its video has several edits");
    if (video_frame_count(whole) == 0)
        return error_set(err, EDAMAGED, "its video has no frames");
    return true;
}

static double seconds_of(const struct video *whole, int64_t frame)
{
    double pts = (double)video_pts(whole, video_played_time(whole, frame));
    return pts * (double)whole->track->clock.tick / (double)whole->track->timescale;
}

struct timed_frame window_nearest_frame(const struct video *whole, double seconds)
{
    int64_t frame;
    FIND_FIRST(frame, 0, video_frame_count(whole) - 1, seconds_of(whole, at) >= seconds);
    if (frame > 0 && seconds - seconds_of(whole, frame - 1) < seconds_of(whole, frame) - seconds)
        frame--;
    return (struct timed_frame){frame, seconds_of(whole, frame), seconds_of(whole, frame + 1)};
}

static bool get_gop(struct request *req, const struct keyframes *index, int64_t gop,
                    struct keyframe *out)
{
    const struct window_keyframes *gops = (const struct window_keyframes *)index;
    const struct video *video = gops->video;
    if (!keyframes_get(req, video->whole->keyframes, gops->first_gop + gop, out))
        return false;
    out->frame = max64(out->frame - video->location.window.first_frame, 0);
    out->pts = video_pts(video, video_played_time(video, out->frame));
    return true;
}

static bool find_gop(struct request *req, const struct keyframes *index, int64_t frame,
                     int64_t *gop)
{
    const struct window_keyframes *gops = (const struct window_keyframes *)index;
    const struct video *video = gops->video;
    frame = video->location.window.first_frame + min64(frame, video_frame_count(video) - 1);
    if (!video_gop_of_frame(req, video->whole, frame, gop))
        return false;
    *gop -= gops->first_gop;
    return true;
}

static bool cut_gops(struct request *req, struct video *video)
{
    static const struct keyframes_provider provider = {.get = get_gop, .before = find_gop};
    struct window_keyframes *gops = &video->window_gops;
    *gops = (struct window_keyframes){.base.provider = &provider, .video = video};
    if (!video_gop_of_frame(req, video->whole, video->location.window.first_frame,
                            &gops->first_gop))
        return false;
    int64_t last;
    if (!find_gop(req, &gops->base, video_frame_count(video) - 1, &last))
        return false;
    gops->base.count = last + 1;
    video->keyframes = &gops->base;
    return true;
}

static void narrow_edit(struct video *video)
{
    struct shown_edit *edit = &video->window_edit;
    *edit = video->edits.items[0];
    edit->indexes.start += video->location.window.first_frame;
    edit->indexes.end = edit->indexes.start + video->location.window.frames;
    video->edits.items = edit;
    video->edits.frame_count = video->location.window.frames;
    video->edits.cover = edit->indexes;
    video->shown = edit->indexes;
    video->first_pts = video_played_time(video, 0);
    /* The pts are those of a clip of all its frames. */
    const struct track_clock *clock = &video->track->clock;
    video->pts_origin = video->first_pts + clock->base * clock->tick;
}

static bool make_id(struct video *video, struct error *err)
{
    struct buffer name = {0};
    buffer_put(&name, &video->whole->id, sizeof video->whole->id);
    buffer_put_le(&name, (uint64_t)video->location.window.first_frame, 8);
    buffer_put_le(&name, (uint64_t)video->location.window.frames, 8);
    bool ok = digest_of(&name, &video->id, err);
    buffer_free(&name);
    return ok;
}

bool window_open(struct request *req, struct video *video)
{
    const struct video *whole = video->whole;
    video->picture = whole->picture;
    if (whole->failure) {
        req->error = *whole->failure;
        return false;
    }
    if (!window_check_whole(whole, &req->error))
        return false;
    const struct video_window *window = &video->location.window;
    if (window->first_frame + window->frames > video_frame_count(whole))
        return error_set(&req->error, EDAMAGED, "its frames don't fit the video");
    size_t shared = offsetof(struct video, track);
    memcpy((char *)video + shared, (const char *)whole + shared,
           offsetof(struct video, bare_syncs) - shared);
    video->stored = NULL;
    narrow_edit(video);
    if (!cut_gops(req, video))
        return false;
    return make_id(video, &req->error);
}
