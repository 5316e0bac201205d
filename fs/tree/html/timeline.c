#include "fs/tree/html/timeline.h"

#include "core/video/packets.h"
#include "core/video/video.h"
#include "fs/tree/video.h"

enum { FRAMES_A_PART = 16384 };

static int64_t duration_of(const struct video *video, int64_t frame)
{
    return video_played_time(video, frame + 1) - video_played_time(video, frame);
}

static json_t *durations_of(const struct video *video, struct frames part)
{
    json_t *runs = json_array();
    for (int64_t first = part.first, end; first < part.end; first = end) {
        int64_t ticks = duration_of(video, first);
        end = first + 1;
        while (end < part.end && duration_of(video, end) == ticks)
            end++;
        json_push(&runs, json_integer(end - first));
        json_push(&runs, json_integer(ticks));
    }
    return runs;
}

/* A GOP that can't be cut has the size 0. */
static bool push_gop(struct request *req, const struct video *video, struct frames frames,
                     json_t **gops)
{
    int64_t size;
    if (!cut_size(req, video, &(struct cut){.frames = frames, .format = CUT_USUAL}, &size)) {
        if (!error_is_permanent(&req->error) && !node_is_missing(&req->error))
            return false;
        size = 0;
    }
    json_push(gops, json_integer(frames.first));
    json_push(gops, json_integer(size));
    return request_check(req);
}

static bool push_gops(struct request *req, const struct video *video, struct frames part,
                      json_t **gops)
{
    int64_t gop;
    if (!video_gop_of_frame(req, video, part.first, &gop))
        return false;
    for (struct frames frames = {0}; frames.end < part.end; gop++) {
        if (!video_gop(req, video, gop, &frames))
            return false;
        if (frames.first < part.first)
            continue;
        if (!push_gop(req, video, frames, gops))
            return false;
    }
    return true;
}

static bool put_part(struct request *req, const struct video *video, int64_t first, json_t **object)
{
    int64_t count = video_frame_count(video);
    if (first >= count)
        return error_errno(&req->error, ENOENT);
    struct frames part = {first, min64(first + FRAMES_A_PART, count)};
    json_t *gops = json_array();
    bool ok = push_gops(req, video, part, &gops);
    json_put(object, "gops", gops);
    json_put(object, "timescale", json_integer(video_track(video)->timescale));
    json_put(object, "durations", durations_of(video, part));
    if (part.end < count)
        json_put(object, "next", json_integer(part.end));
    return ok;
}

bool timeline_put(struct request *req, struct node *directory, int64_t first, json_t **object)
{
    struct video_location location;
    if (!node_is_video(directory))
        return error_errno(&req->error, ENOENT);
    if (!node_video(req, directory, &location))
        return false;
    struct video *video = video_open(req, &location);
    if (!video)
        return node_source_failed(&req->error);
    bool ok = put_part(req, video, first, object);
    cache_release(video);
    return ok;
}
