#include "core/write/patches.h"

#include "core/video/payload.h"

#include <stdlib.h>

static bool mark_gops(struct request *req, const struct video *video, struct frames frames,
                      bool *marks)
{
    int64_t count = video_frame_count(video), end = frames.end < 0 ? count : frames.end;
    if (frames.first >= count || end > count)
        return error_set(&req->error, ENOENT,
                         "frame %lld is out of range: the video has %lld frames",
                         (long long)max64(frames.first, end - 1), (long long)count);
    int64_t first, last;
    if (!keyframes_before(req, video->keyframes, frames.first, &first) ||
        !keyframes_before(req, video->keyframes, end - 1, &last))
        return false;
    while (first <= last)
        marks[first++] = true;
    return true;
}

/* Whether the frames before `frame` are also the first to be decoded. */
static bool is_clean_cut(const struct video *video, int64_t frame)
{
    int64_t cut = video->shown.start + frame;
    for (int64_t rank = max64(cut - video->order.reach - 1, 0); frame && rank < cut; rank++)
        if (order_sample(&video->order, rank) >= cut)
            return false;
    return true;
}

/* The numbers and order counts of H.264 pictures run on through every keyframe but an IDR. After
 * other frames, what a decoder makes of them depends on where it started. */
static bool is_open_end(struct request *req, struct video *video, int64_t frame, bool *open)
{
    *open = false;
    if (video_nal(video, 0)->codec != NAL_H264)
        return true;
    struct buffer bytes = {0};
    struct nal_head head = {0};
    int64_t sample = order_sample(&video->order, video->shown.start + frame);
    bool ok = payload_read_head(req, video, NULL, sample, &bytes, &head);
    *open = !head.idr;
    buffer_free(&bytes);
    return ok;
}

static bool add_gop(const struct video *video, struct frames gop, struct patches *out,
                    struct error *err)
{
    if (out->count && out->items[out->count - 1].end == gop.first) {
        out->items[out->count - 1].end = gop.end;
        return true;
    }
    while (gop.first < gop.end && !is_clean_cut(video, gop.first))
        gop.first++;
    if (gop.first == gop.end)
        return true;
    if (!array_reserve(&out->items, &out->capacity, out->count, sizeof gop, err))
        return false;
    out->items[out->count++] = gop;
    return true;
}

static bool add_marked(struct request *req, struct video *video,
                       const struct patch_request *request, const bool *marks, struct patches *out)
{
    for (int64_t number = 0; number < video_gop_count(video); number++) {
        struct frames gop;
        if (!video_gop(req, video, number, &gop))
            return false;
        bool wanted = marks[number] && gop.end - gop.first > request->short_enough, open = false;
        bool follows = out->count && out->items[out->count - 1].end == gop.first;
        if (!wanted && follows && !is_open_end(req, video, gop.first, &open))
            return false;
        out->widened |= open;
        if ((wanted || open) && !add_gop(video, gop, out, &req->error))
            return false;
    }
    return true;
}

bool patches_plan(struct request *req, struct video *video, const struct patch_request *request,
                  struct patches *out)
{
    bool *marks = allocate((size_t)video_gop_count(video), sizeof *marks, &req->error);
    bool ok = marks != NULL;
    for (size_t i = 0; ok && i < request->count; i++)
        ok = mark_gops(req, video, request->wanted[i], marks);
    ok = ok && add_marked(req, video, request, marks, out);
    free(marks);
    return ok;
}
