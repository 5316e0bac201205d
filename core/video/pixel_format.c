#include "core/video/pixel_format.h"

#include "core/media/format_probe.h"
#include "core/media/rotate.h"
#include "core/media/y4m.h"
#include "core/video/packets.h"
#include "core/video/times.h"

#include <libavcodec/avcodec.h>
#include <libavutil/pixdesc.h>
#include <math.h>
#include <stdlib.h>

struct cached_planes {
    struct cached cached;
    struct picture_planes planes;
};

/* A decoder drops a packet whose last NAL unit is shorter than its length says. */
static void end_last_unit(struct buffer *head, unsigned length_size)
{
    for (size_t at = 0; at < head->size;) {
        if (head->size - at <= length_size) {
            head->size = at;
            return;
        }
        uint64_t length = cursor_peek_be(buffer_cursor(head), at, length_size);
        at += length_size;
        if (length > head->size - at)
            buffer_patch_be(head, at - length_size, head->size - at, length_size);
        at += length;
    }
}

static bool probe_start(struct request *req, struct video *video, const struct packet *keyframe,
                        int64_t size, struct picture_planes *out)
{
    struct buffer bytes = {0};
    bool ok = false;
    AVCodecParameters *parameters = video_codec_parameters(req, video, keyframe->codec);
    if (!parameters)
        goto done;
    if (!video_read_packet(req, video, &hint_metadata, keyframe, size, &bytes))
        goto done;
    const struct nal_config *nal = video_nal(video, keyframe->codec);
    if (nal->codec != NAL_NONE)
        end_last_unit(&bytes, nal->length_size);
    else
        buffer_put_zeros(&bytes, (size_t)keyframe->size - bytes.size);
    if (buffer_check(&bytes, &req->error))
        ok = format_probe(parameters, buffer_cursor(&bytes), out, &req->error);

done:
    avcodec_parameters_free(&parameters);
    buffer_free(&bytes);
    return ok;
}

static bool probe(struct request *req, struct video *video, struct picture_planes *out)
{
    const struct track *track = video_track(video);
    int64_t first = order_packet(video_order(video), video_display_index(video, 0));
    int64_t sync = max64(track_sync_before(track, first), 0);
    struct packet keyframe = video_packet(video, track_sync(track, sync));
    if (keyframe.size > LARGEST_PACKET)
        return error_set(&req->error, EDAMAGED, "its first keyframe is too large");
    if (!probe_start(req, video, &keyframe, PACKET_HEAD_SIZE, out))
        return false;
    if (out->format == AV_PIX_FMT_NONE && keyframe.size > PACKET_HEAD_SIZE) {
        if (!probe_start(req, video, &keyframe, keyframe.size, out))
            return false;
    }
    if (out->format == AV_PIX_FMT_NONE)
        return error_set(&req->error, EDAMAGED, "its first keyframe doesn't tell its pixel format");
    return true;
}

/* Containers round times, often to a millisecond, so a usual rate that fits is taken for true. */
static struct ratio rate_of(const struct video *video)
{
    int64_t frames = max64(video_frame_count(video) - 1, 1);
    double seconds = video_seconds(video, frames);
    double rate = fmin(fmax((double)frames / seconds, 1e-6), 1e6);
    struct ratio whole = {(int)lround(rate), 1};
    struct ratio ntsc = {(int)lround(rate * 1.001) * 1000, 1001};
    double whole_miss = fabs((double)frames / fmax(whole.numerator, 1e-9) - seconds);
    double ntsc_miss = fabs((double)frames * 1001 / fmax(ntsc.numerator, 1e-9) - seconds);
    AVRational exact = av_d2q(rate, 1000000);
    struct ratio best = {exact.num, exact.den};
    if (ntsc_miss < 1e-9 || (ntsc_miss <= 1e-3 && whole_miss > 1e-3))
        best = ntsc;
    else if (whole_miss <= 1e-3)
        best = whole;
    return best;
}

static void make_upright(struct picture_planes *planes, const struct orientation *orientation)
{
    if (av_pix_fmt_desc_get(planes->format)->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL))
        planes->range = AVCOL_RANGE_MPEG;
    if (rotate_is_needed(orientation) && !rotate_is_possible(planes->format, orientation))
        planes->format = rotate_best_format(planes->format, orientation);
    if (orientation->transpose)
        planes->aspect = (struct ratio){planes->aspect.denominator, planes->aspect.numerator};
}

static void *load_planes(struct request *req, void *context)
{
    struct video *video = context;
    struct picture_planes planes;
    if (!probe(req, video, &planes))
        return NULL;
    make_upright(&planes, &video_picture(video)->orientation);
    if (strchr(av_get_pix_fmt_name(planes.format), 'j'))
        planes.range = AVCOL_RANGE_JPEG;
    planes.format = y4m_format_for(planes.format);
    planes.rate = rate_of(video);
    struct cached_planes *value = allocate(1, sizeof *value, &req->error);
    if (value)
        *value = (struct cached_planes){.cached.cost = sizeof *value, .planes = planes};
    return value;
}

bool video_planes(struct request *req, struct video *video, struct picture_planes *out)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_planes, free};
    struct cache_key key = {.kind = &kind, .id = video_id(video)};
    struct cached_planes *value = cache_get(req, video_io(video)->cache, &key, video);
    if (!value)
        return false;
    *out = value->planes;
    cache_release(value);
    return true;
}
