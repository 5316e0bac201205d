#include "core/video/window.h"

#include "core/video/gops.h"
#include "core/video/open_video.h"
#include "core/video/times.h"

#include <math.h>
#include <stddef.h>

/* How far a frame may lie from its time, in frames. Further off, another could be meant. */
#define TOLERANCE 0.25

/* On the stream's own clock, which need not start at 0. */
static double seconds_of(const struct video *whole, int64_t frame)
{
    double pts = (double)video_pts(whole, video_played_time(whole, frame));
    return pts * (double)whole->track->clock.tick / (double)whole->track->timescale;
}

static bool find_frames(const struct video *whole, const struct video_window *window,
                        struct window_fit *fit, struct error *err)
{
    int64_t count = video_frame_count(whole);
    double half = 0.5 / window->rate;
    FIND_FIRST(fit->first_frame, 0, count, seconds_of(whole, at) >= window->start - half);
    if (window->frames > count - fit->first_frame)
        return error_set(err, EDAMAGED,
                         "its %lld frames from %.4f s on don't fit the video, which has %lld from "
                         "there and ends at %.4f s",
                         (long long)window->frames, window->start,
                         (long long)(count - fit->first_frame), seconds_of(whole, count));
    for (int64_t i = 0; i < window->frames; i++) {
        double due = window->start + (double)i / window->rate;
        double found = seconds_of(whole, fit->first_frame + i);
        fit->worst_offset = fmax(fit->worst_offset, fabs(found - due));
        if (fit->worst_offset * window->rate > TOLERANCE)
            return error_set(err, EDAMAGED,
                             "it doesn't fit the video: its frame %lld is due at %.4f s, and the "
                             "video's lies at %.4f s",
                             (long long)i, due, found);
    }
    fit->frames_after = count - fit->first_frame - window->frames;
    return true;
}

static bool get_gop(struct request *req, const struct keyframes *index, int64_t gop,
                    struct keyframe *out)
{
    const struct window_keyframes *gops = (const struct window_keyframes *)index;
    const struct video *video = gops->video;
    if (!keyframes_get(req, video->whole->keyframes, gops->first_gop + gop, out))
        return false;
    out->frame = max64(out->frame - video->fit.first_frame, 0);
    out->pts = video_pts(video, video_played_time(video, out->frame));
    return true;
}

static bool find_gop(struct request *req, const struct keyframes *index, int64_t frame,
                     int64_t *gop)
{
    const struct window_keyframes *gops = (const struct window_keyframes *)index;
    const struct video *video = gops->video;
    frame = video->fit.first_frame + min64(frame, video_frame_count(video) - 1);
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
    if (!video_gop_of_frame(req, video->whole, video->fit.first_frame, &gops->first_gop))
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
    edit->indexes.start += video->fit.first_frame;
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
    buffer_put_le(&name, (uint64_t)video->fit.first_frame, 8);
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
    if (whole->edits.count > 1)
        return error_set(&req->error, EREFUSED, "its video has several edits");
    if (!find_frames(whole, &video->location.window, &video->fit, &req->error))
        return false;
    size_t shared = offsetof(struct video, track);
    memcpy((char *)video + shared, (const char *)whole + shared,
           offsetof(struct video, bare_syncs) - shared);
    video->stored = NULL;
    narrow_edit(video);
    if (!cut_gops(req, video))
        return false;
    return make_id(video, &req->error);
}
