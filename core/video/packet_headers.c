#include "core/video/packet_headers.h"

#include "core/media/reorder.h"

#include <libavcodec/codec_par.h>

enum { PARALLEL_REQUESTS = 16 };

static bool read_head(struct request *req, struct video *video, const struct read_hint *hint,
                      int64_t number, struct buffer *bytes, struct nal_head *head)
{
    struct packet packet = video_packet(video, number);
    for (int64_t size = PACKET_HEAD_SIZE;; size *= 16) {
        buffer_clear(bytes);
        if (!video_read_packet(req, video, hint, &packet, size, bytes))
            return false;
        *head = nal_head_parse(video_nal(video, packet.codec), buffer_cursor(bytes));
        if (head->found || size >= packet.size)
            return true;
    }
}

bool packet_headers_read(struct request *req, struct video *video, const struct read_hint *hint,
                         int64_t packet, struct buffer *bytes, struct nal_head *head)
{
    if (bytes)
        return read_head(req, video, hint, packet, bytes, head);
    struct buffer own = {0};
    bool ok = read_head(req, video, hint, packet, &own, head);
    head->x264_note = cursor_of(NULL, 0);
    buffer_free(&own);
    return ok;
}

int packet_headers_at_once(const struct video *video)
{
    return video_is_remote(video) ? PARALLEL_REQUESTS : 1;
}

static bool check_packet(struct request *req, struct video *video, const struct read_hint *hint,
                         struct reorder *reorder, int64_t number, struct buffer *bytes)
{
    if (!request_check(req))
        return false;
    struct packet packet = video_packet(video, number);
    buffer_clear(bytes);
    if (!video_read_packet(req, video, hint, &packet, INT64_MAX, bytes))
        return false;
    if (reorder_goes_back(reorder, bytes, packet.sync))
        return error_set(&req->error, EREFUSED,
                         "it has B-frames, but its container doesn't give their order (sample "
                         "%lld); re-encode it with `gopfs rewrite`",
                         (long long)number);
    return buffer_check(bytes, &req->error);
}

bool packet_headers_check_order(struct request *req, struct video *video,
                                const struct read_hint *hint, int64_t first, int64_t last)
{
    AVCodecParameters *parameters =
        video_codec_parameters(req, video, video_packet(video, first).codec);
    if (!parameters)
        return false;
    struct reorder *reorder = reorder_new(parameters, &req->error);
    struct buffer bytes = {0};
    bool ok = reorder != NULL;
    for (int64_t number = first; ok && number <= last; number++)
        ok = check_packet(req, video, hint, reorder, number, &bytes);
    buffer_free(&bytes);
    reorder_free(reorder);
    avcodec_parameters_free(&parameters);
    return ok;
}
