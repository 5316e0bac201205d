#include "core/video/presentation.h"

#include "core/base/text.h"
#include "core/video/codec.h"
#include "core/video/payload.h"

#include <stdlib.h>

enum { ORDER_PROBE_SAMPLES = 12, ORDER_PROBE_BYTES = 512 << 10, PARALLEL_PROBES = 16 };

static int64_t first_sync_sample(const struct video *video)
{
    return samples_sync(video_samples(video), 0);
}

static const struct nal_config *first_nal(const struct video *video)
{
    return video_nal(video, samples_at(video_samples(video), first_sync_sample(video)).description);
}

/* A stream that was cut at the start of an intra refresh shows nothing until that is complete. */
static bool skip_refresh(struct request *req, struct video *video, int frames, int64_t *rank)
{
    int64_t first = first_sync_sample(video), whole;
    int64_t last = min64(first + (int64_t)frames * (video->order.reach + 1) * 2,
                         video_samples(video)->count - 1);
    struct fetch_plan plan = payload_plan(video, first, last);
    if (!payload_find_recovery(req, video, &plan, first, frames, last, &whole))
        return false;
    *rank = whole > last ? video_samples(video)->count : order_display_index(&video->order, whole);
    video->may_refresh = true;
    return true;
}

static bool refuse_lone_fields(struct request *req, struct video *video, struct buffer *bytes)
{
    struct sample sample = samples_at(video_samples(video), first_sync_sample(video));
    buffer_clear(bytes);
    return payload_read_sample(req, video, NULL, &sample, INT64_MAX, bytes) &&
           (!nal_is_lone_field(first_nal(video), buffer_cursor(bytes)) ||
            error_set(&req->error, EREFUSED,
                      "each field of its interlaced frames is a sample of its own; re-encode it "
                      "with `gopfs rewrite`"));
}

/* Finds the lowest rank that decodes. Only an IDR's leading pictures do. */
static bool read_start(struct request *req, struct video *video, struct cursor at_hand,
                       int64_t *rank)
{
    const struct nal_config *nal = first_nal(video);
    int64_t first = first_sync_sample(video);
    *rank = order_display_index(&video->order, first);
    if (nal->codec == NAL_NONE)
        return true;
    uint64_t size = (uint64_t)samples_size(video_samples(video), first);
    struct nal_head head =
        nal_head_parse(nal, cursor_take(&at_hand, size < at_hand.left ? size : at_hand.left));
    struct buffer bytes = {0};
    bool ok = head.found || payload_read_head(req, video, NULL, first, &bytes, &head);
    if (ok && nal->needs_x264_note) {
        buffer_put(&video->x264_note, head.x264_note.data, head.x264_note.left);
        ok = buffer_check(&video->x264_note, &req->error);
    }
    video->starts_with_idr = head.idr;
    video->starts_with_sps = head.has_sps;
    if (head.idr)
        *rank = min64(*rank, first);
    ok = ok && (!head.field || refuse_lone_fields(req, video, &bytes)) &&
         (head.idr || head.recovery <= 0 || skip_refresh(req, video, head.recovery, rank));
    buffer_free(&bytes);
    return ok;
}

static bool find_shown(struct video *video, int64_t decodable, struct error *err)
{
    const struct movie_track *track = &video->movie.video;
    const struct order *order = &video->order;
    struct range shown = {0, track->samples.count};
    video->pts_tick = 1;
    if (video->map) {
        video->pts_origin = samples_pts(&track->samples, 0);
        video->pts_tick = video->map->time_base_num;
        video->pts_base = video->map->first_pts;
        int64_t from = rescale(video->map->shown_pts - video->pts_base, video->pts_tick, 1);
        shown.start = order_from_time(order, video->pts_origin + from);
    } else if (track->edited) {
        shown = (struct range){order_from_time(order, track->start),
                               order_from_time(order, track->end)};
        video->pts_origin = order_pts(order, min64(shown.start, track->samples.count - 1));
        video->pts_base = rescale(track->delay, track->timescale, video->movie.timescale);
    }
    video->shown = (struct range){max64(shown.start, decodable), shown.end};
    return range_length(video->shown) > 0 || error_set(err, EDAMAGED, "it shows no frame");
}

/* Headers that promise reordering are put to the test now. Where they say nothing, each cut that
 * depends on the order tests its own samples. */
static bool test_order(struct request *req, struct video *video)
{
    const struct samples *samples = video_samples(video);
    const struct nal_config *nal = first_nal(video);
    bool mpeg = text_is(video->codec, "mpeg4") || text_is(video->codec, "mpeg2video") ||
                text_is(video->codec, "mpeg1video");
    video->order_unproven = !video->order.moves && !samples->all_sync &&
                            (mpeg || (nal->codec != NAL_NONE && nal->sps.reorder != REORDER_NEVER));
    if (!video->order_unproven || !(mpeg || nal->sps.reorder == REORDER_DECLARED))
        return true;
    int64_t first = first_sync_sample(video), last = first, bytes = 0;
    while (last + 1 < min64(first + ORDER_PROBE_SAMPLES, samples->count) &&
           (bytes += samples_size(samples, last)) < ORDER_PROBE_BYTES)
        last++;
    struct fetch_plan plan = payload_plan(video, first, last);
    plan.next = -1;
    return last == first || payload_check_order(req, video, &plan, first, last);
}

/* How many times a sync sample is the size of its larger neighbour. An I-frame stands out. */
static double prominence(const struct samples *samples, int64_t sync)
{
    int64_t sample = samples_sync(samples, sync);
    int64_t before = sample > 0 ? samples_size(samples, sample - 1) : 0;
    int64_t after = sample + 1 < samples->count ? samples_size(samples, sample + 1) : 0;
    return (double)samples_size(samples, sample) / (double)(max64(before, after) + 1);
}

static int64_t distance_back(const struct samples *samples, int64_t sync)
{
    return samples_sync(samples, sync) - (sync ? samples_sync(samples, sync - 1) : 0);
}

static bool probe_keyframe(struct request *req, struct video *video, int64_t sync, bool *keyframe)
{
    struct buffer bytes = {0};
    struct nal_head head = {0};
    bool ok = payload_read_head(req, video, NULL, samples_sync(video_samples(video), sync), &bytes,
                                &head);
    *keyframe = head.idr || head.recovery <= 0;
    buffer_free(&bytes);
    return ok;
}

struct sifting {
    struct video *video;
    int64_t period;
    int64_t *verdicts; /* for each sync sample, whether it is a keyframe */
};

/* Refreshes start at a fixed period, on frames much like their neighbours. Taking a keyframe for
 * one only joins two GOPs, so just the sync samples that break the pattern are read. */
static bool sift(struct request *req, void *context, int64_t sync)
{
    struct sifting *sifting = context;
    const struct samples *samples = video_samples(sifting->video);
    bool keyframe = false;
    bool usual = distance_back(samples, sync) == sifting->period && prominence(samples, sync) < 1.5;
    bool ok = usual || probe_keyframe(req, sifting->video, sync, &keyframe);
    sifting->verdicts[sync] = keyframe;
    return ok;
}

static bool choose_keyframes(struct request *req, struct video *video, int64_t refresh)
{
    const struct samples *samples = video_samples(video);
    struct sifting sifting = {video, distance_back(samples, refresh),
                              allocate((size_t)samples->sync_count, sizeof(int64_t), &req->error)};
    struct parallel_loop loop = {samples->sync_count,
                                 video->media.source->remote ? PARALLEL_PROBES : 1, &sifting, sift};
    if (!sifting.verdicts || !parallel_run(req, &loop)) {
        free(sifting.verdicts);
        return false;
    }
    int64_t count = 0;
    for (int64_t sync = 0; sync < samples->sync_count; sync++) {
        int64_t rank = order_display_index(&video->order, samples_sync(samples, sync));
        if (sifting.verdicts[sync] && rank >= video->shown.start && rank < video->shown.end)
            sifting.verdicts[count++] = sync;
    }
    video->may_refresh = true;
    table_keyframes_init(video, sifting.verdicts, count);
    return true;
}

/* The tables mark the start of an H.264 intra refresh as a sync sample, but it is no keyframe. The
 * one probe goes to the sync sample that looks least like one. */
static bool find_keyframes(struct request *req, struct video *video)
{
    const struct samples *samples = video_samples(video);
    table_keyframes_init(video, NULL, 0);
    if (first_nal(video)->codec != NAL_H264 || samples->all_sync || samples->sync_count < 2)
        return true;
    if (video->stored) {
        video->may_refresh |= video->stored->keyframes->count != samples->sync_count;
        return true;
    }
    int64_t suspect = 1;
    double least = prominence(samples, suspect);
    for (int64_t sync = 2; sync < samples->sync_count; sync++) {
        double value = prominence(samples, sync);
        suspect = value < least ? sync : suspect;
        least = value < least ? value : least;
    }
    bool keyframe;
    return probe_keyframe(req, video, suspect, &keyframe) &&
           ((keyframe && !video->may_refresh) || choose_keyframes(req, video, suspect));
}

bool survey(struct request *req, struct video *video, struct cursor first_bytes)
{
    int64_t decodable;
    return read_start(req, video, first_bytes, &decodable) &&
           find_shown(video, decodable, &req->error) && codec_identify(req, video) &&
           test_order(req, video) && find_keyframes(req, video);
}
