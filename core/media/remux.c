/* Many containers store no dts, so the copy gets its own: the pts in order, delayed by as many
 * packets as frames are reordered. */
#include "core/media/remux.h"

#include "core/media/muxer.h"
#include "core/media/packets.h"

enum { DEEPEST_REORDER = 32 };

/* What the first pass finds, in the original's time base. */
struct remux_probe {
    struct frame_times times;
    int depth;
    int64_t least_pts, shown_pts, first_duration;
};

struct remux {
    struct packets packets;
    struct muxer muxer;
    const struct remux_probe *probe;
    int64_t copied;                   /* video packets */
    int64_t waiting[DEEPEST_REORDER]; /* the pts that have not served as a dts yet, ascending */
    int64_t last_dts;
    struct audio_timing audio;
};

static bool check_frame(const struct packets *packets, struct error *err)
{
    const AVCodecParameters *codec = packets->video->codecpar;
    size_t size;
    const uint8_t *extradata =
        av_packet_get_side_data(packets->packet, AV_PKT_DATA_NEW_EXTRADATA, &size);
    if (extradata && size && codec->extradata_size &&
        (size != (size_t)codec->extradata_size || memcmp(extradata, codec->extradata, size) != 0))
        return error_set(err, EREFUSED,
                         "the codec's configuration changes at packet %lld" CURE_BY_ENCODING,
                         (long long)packets->video_count - 1);
    if (packets->frame->parts.hidden_count || packets->frame->parts.palette_size)
        return error_set(err, EREFUSED,
                         "MP4 cannot hold its hidden pictures or palettes; pack it as it is");
    if (av_dict_get(packets->video->metadata, "alpha_mode", NULL, 0) &&
        av_packet_get_side_data(packets->packet, AV_PKT_DATA_MATROSKA_BLOCKADDITIONAL, NULL))
        return error_set(err, EREFUSED, "MP4 cannot hold its alpha plane; pack it as it is");
    return true;
}

static bool measure(struct remux_probe *probe, struct error *err)
{
    const struct frame_facts *frames = probe->times.frames;
    for (int64_t i = 0; i < probe->times.count; i++) {
        int later = 0;
        for (int64_t before = max64(i - DEEPEST_REORDER, 0); before < i; before++)
            later += frames[before].pts > frames[i].pts;
        probe->depth = (int)max64(probe->depth, later);
        probe->least_pts = min64(probe->least_pts, frames[i].pts);
        if (!frames[i].discard)
            probe->shown_pts = min64(probe->shown_pts, frames[i].pts);
    }
    probe->first_duration = frames[0].duration ? frames[0].duration : probe->times.last_duration;
    if (probe->shown_pts == INT64_MAX)
        return error_set(err, EDAMAGED, "it shows no frame");
    return true;
}

static bool probe_packets(struct request *req, struct packets *packets, struct remux_probe *probe)
{
    if (!muxer_accepts(packets->video, &req->error))
        return false;
    for (;;) {
        bool ended;
        if (!packets_next(req, packets, &ended))
            return false;
        if (ended)
            break;
        if (packets->frame && !check_frame(packets, &req->error))
            return false;
        if (!packets_note(packets, &probe->times, &req->error))
            return false;
    }
    if (!packets_make_times(packets, &probe->times, &req->error))
        return false;
    return measure(probe, &req->error);
}

static bool probe_video(struct request *req, const struct region *video, struct remux_probe *probe)
{
    struct packets packets;
    struct demux *demux = demux_open(req, video, DEMUX_STREAM_INFO);
    bool ok = packets_open(&packets, video->source->io, demux, true, &req->error);
    if (ok)
        ok = probe_packets(req, &packets, probe);
    packets_close(&packets);
    return ok;
}

/* Adds `pts` to those that wait, and takes out the least. */
static int64_t next_dts(struct remux *remux, int64_t pts)
{
    int depth = remux->probe->depth, at = 0;
    int64_t *waiting = remux->waiting;
    if (depth == 0 || pts < waiting[0])
        return pts;
    int64_t least = waiting[0];
    for (; at + 1 < depth && waiting[at + 1] < pts; at++)
        waiting[at] = waiting[at + 1];
    waiting[at] = pts;
    return least;
}

static bool copy_video(struct remux *remux, struct error *err)
{
    AVPacket *packet = remux->packets.packet;
    int64_t origin = remux->probe->shown_pts, tick = remux->packets.video->time_base.num;
    int64_t dts = next_dts(remux, packet->pts);
    int64_t last_dts = remux->copied ? remux->last_dts : dts - 1;
    if (dts <= last_dts)
        return error_set(err, EREFUSED,
                         "near packet %lld, its frames are reordered too far" CURE_BY_ENCODING,
                         (long long)remux->copied);
    int64_t longest = INT32_MAX / tick - 1;
    if (dts - last_dts > longest || packet->pts - dts > longest)
        return error_set(err, EREFUSED,
                         "near packet %lld, it pauses longer than MP4 can say" CURE_BY_ENCODING,
                         (long long)remux->copied);
    remux->last_dts = dts;
    remux->copied++;
    packet->pts = (packet->pts - origin) * tick;
    packet->dts = (dts - origin) * tick;
    /* The file keeps only the last packet's duration, which stands for the last frame shown. */
    packet->duration = min64(remux->probe->times.last_duration, longest) * tick;
    return muxer_write(&remux->muxer, remux->muxer.video, packet, err);
}

static bool copy_audio(struct remux *remux, struct error *err)
{
    AVPacket *packet = remux->packets.packet;
    const AVStream *to = remux->muxer.audio;
    if (!to)
        return true;
    if (!packets_time_audio(&remux->packets, &remux->audio, remux->probe->shown_pts, packet))
        return true;
    av_packet_rescale_ts(packet, (AVRational){1, to->codecpar->sample_rate}, to->time_base);
    return muxer_write(&remux->muxer, to, packet, err);
}

static bool copy_packet(struct remux *remux, struct error *err)
{
    if (remux->packets.frame)
        return copy_video(remux, err);
    return copy_audio(remux, err);
}

static void begin(struct remux *remux)
{
    const struct remux_probe *probe = remux->probe;
    for (int i = 0; i < probe->depth; i++)
        remux->waiting[i] = probe->least_pts - (probe->depth - i) * probe->first_duration;
    remux->audio = AUDIO_TIMING_START;
}

static bool copy_packets(struct request *req, struct remux *remux)
{
    begin(remux);
    for (;;) {
        bool ended;
        if (!packets_next(req, &remux->packets, &ended))
            return false;
        if (ended)
            break;
        if (!copy_packet(remux, &req->error))
            return false;
    }
    if (!muxer_finish(&remux->muxer, &req->error))
        return false;
    /* libavformat joins a VP9 frame that is not shown to the next, and drops what it can't parse.
     */
    if (remux->muxer.video->nb_frames != remux->copied)
        return error_set(&req->error, EREFUSED,
                         "not all of its packets are frames" CURE_BY_ENCODING);
    return true;
}

/* The caller closes the packets and the muxer. */
static bool try_copy(struct request *req, struct remux *remux, const struct region *video,
                     int descriptor, bool with_audio)
{
    if (!packets_replay(req, &remux->packets, video, &remux->probe->times))
        return false;
    const AVStream *audio = with_audio ? remux->packets.audio : NULL;
    if (!muxer_open(&remux->muxer, descriptor, remux->packets.video, audio, &req->error))
        return false;
    return copy_packets(req, remux);
}

static bool copy(struct request *req, const struct remux_probe *probe, const struct region *video,
                 int descriptor, const char **lost_audio)
{
    for (bool with_audio = true;; with_audio = false) {
        struct remux remux = {.probe = probe};
        bool ok = try_copy(req, &remux, video, descriptor, with_audio);
        bool audio_may_be_rejected = remux.muxer.rejected && remux.muxer.audio;
        const AVStream *lost = ok && !remux.muxer.audio ? remux.packets.audio : NULL;
        *lost_audio = lost ? avcodec_get_name(lost->codecpar->codec_id) : NULL;
        muxer_close(&remux.muxer);
        packets_close(&remux.packets);
        if (ok || !audio_may_be_rejected)
            return ok;
    }
}

bool remux_write(struct request *req, const struct region *video, int descriptor,
                 const char **lost_audio)
{
    struct remux_probe probe = {.least_pts = INT64_MAX, .shown_pts = INT64_MAX};
    bool ok = probe_video(req, video, &probe);
    if (ok)
        ok = copy(req, &probe, video, descriptor, lost_audio);
    packets_free_times(&probe.times);
    return ok;
}
