#include "core/write/patches.h"

#include "core/video/packet_headers.h"

#include <stdlib.h>

static bool mark_gops(struct request *req, const struct video *video, struct frames frames,
                      bool *marks)
{
    int64_t count = video_frame_count(video);
    int64_t end = frames.end < 0 ? count : frames.end;
    if (frames.first >= count || end > count)
        return error_set(&req->error, ENOENT,
                         "frame %lld is out of range: the video has %lld frames",
                         (long long)max64(frames.first, end - 1), (long long)count);
    int64_t first, last;
    if (!video_gop_of_frame(req, video, frames.first, &first))
        return false;
    if (!video_gop_of_frame(req, video, end - 1, &last))
        return false;
    for (int64_t gop = first; gop <= last; gop++)
        marks[gop] = true;
    return true;
}

/* Whether the frames before `frame` are also the first to be decoded. */
static bool is_clean_cut(const struct video *video, int64_t frame)
{
    if (frame == 0)
        return true;
    const struct order *order = video_order(video);
    int64_t cut = video_display_index(video, frame);
    for (int64_t index = max64(cut - order->reach - 1, 0); index < cut; index++)
        if (order_packet(order, index) >= cut)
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
    int64_t packet = order_packet(video_order(video), video_display_index(video, frame));
    struct nal_head head;
    if (!packet_headers_read(req, video, &hint_metadata, packet, NULL, &head))
        return false;
    *open = !head.idr;
    return true;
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
        if (!request_check(req))
            return false;
        struct frames gop;
        if (!video_gop(req, video, number, &gop))
            return false;
        bool wanted = marks[number] && gop.end - gop.first > request->short_enough;
        bool open = false;
        bool follows = out->count && out->items[out->count - 1].end == gop.first;
        if (!wanted && follows) {
            if (!is_open_end(req, video, gop.first, &open))
                return false;
        }
        out->widened |= open;
        if ((wanted || open)) {
            if (!add_gop(video, gop, out, &req->error))
                return false;
        }
    }
    return true;
}

bool patches_plan(struct request *req, struct video *video, const struct patch_request *request,
                  struct patches *out)
{
    bool *marks = allocate((size_t)video_gop_count(video), sizeof *marks, &req->error);
    if (!marks)
        return false;
    bool ok = false;
    for (size_t i = 0; i < request->count; i++)
        if (!mark_gops(req, video, request->wanted[i], marks))
            goto done;
    ok = add_marked(req, video, request, marks, out);

done:
    free(marks);
    return ok;
}
