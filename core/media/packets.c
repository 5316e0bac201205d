#include "core/media/packets.h"

#include "core/base/text.h"
#include "core/media/reorder.h"

#include <assert.h>

enum { LONGEST_GAP_SECONDS = 10 }; /* as for ffmpeg, a longer one is a jump of the clock */
#define LARGEST_TIME (INT64_C(1) << 60)

/* Here a frame that others refer to is shown when the next such frame is decoded, so libavformat
 * can derive a missing pts. For H.264 and HEVC it would only guess. */
static bool order_follows_from_types(enum AVCodecID codec)
{
    return codec == AV_CODEC_ID_MPEG1VIDEO || codec == AV_CODEC_ID_MPEG2VIDEO ||
           codec == AV_CODEC_ID_MPEG4;
}

bool packets_open(struct request *req, struct packets *packets, const struct region *video)
{
    *packets = (struct packets){.io = video->source->io,
                                .video_clock.last = AV_NOPTS_VALUE,
                                .audio_clock.last = AV_NOPTS_VALUE};
    packets->packet = av_packet_alloc();
    if (!packets->packet)
        return error_memory(&req->error);
    packets->demux = demux_open(req, video, DEMUX_STREAM_INFO);
    if (!packets->demux)
        return false;
    AVFormatContext *format = packets->demux->format;
    packets->video = packets->demux->video;
    for (unsigned i = 0; i < format->nb_streams; i++) {
        AVStream *stream = format->streams[i];
        if (!packets->audio && stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO)
            packets->audio = stream;
        else if (stream != packets->video)
            stream->discard = AVDISCARD_ALL;
    }
    if (order_follows_from_types(packets->video->codecpar->codec_id))
        format->flags |= AVFMT_FLAG_GENPTS;
    return true;
}

void packets_close(struct packets *packets)
{
    av_packet_free(&packets->packet);
    demux_free(packets->demux);
    packets->demux = NULL;
}

static bool stores_no_pts(const struct packets *packets)
{
    const char *container = packets->demux->format->iformat->name;
    return text_is(container, "avi") || text_is(container, "asf");
}

static bool reorders(const struct packets *packets)
{
    const AVCodecParameters *codec = packets->video->codecpar;
    const AVCodecParserContext *parser = av_stream_get_parser(packets->video);
    return codec->video_delay > 0 || (codec->codec_id == AV_CODEC_ID_H264 && parser &&
                                      parser->pict_type == AV_PICTURE_TYPE_B);
}

static bool settle_pts(struct packets *packets, struct error *err)
{
    AVPacket *packet = packets->packet;
    enum AVCodecID codec = packets->video->codecpar->codec_id;
    if (codec == AV_CODEC_ID_MPEG4 && reorders(packets) &&
        mpeg_pictures_in(cursor_of(packet->data, (size_t)packet->size), true).count != 1)
        return error_set(err, EREFUSED,
                         "its B-frames are packed, so packets and frames differ" CURE_BY_ENCODING);
    if (packet->pts == AV_NOPTS_VALUE ||
        (stores_no_pts(packets) && !order_follows_from_types(codec)))
        packet->pts = reorders(packets) ? AV_NOPTS_VALUE : packet->dts;
    if (packet->pts == AV_NOPTS_VALUE)
        return error_set(err, EREFUSED,
                         "the container doesn't say in which order its frames are "
                         "shown" CURE_BY_ENCODING);
    return true;
}

static void guess_pts(struct packets *packets)
{
    AVPacket *packet = packets->packet;
    if (packet->pts == AV_NOPTS_VALUE || stores_no_pts(packets))
        packet->pts = packet->dts;
    if (packet->pts == AV_NOPTS_VALUE)
        packet->pts = packets->highest_pts + packets->last_duration - packets->video_clock.offset;
}

static bool check_parameters(const struct packets *packets, struct error *err)
{
    const AVCodecParameters *codec = packets->video->codecpar;
    size_t size;
    const uint8_t *extradata =
        av_packet_get_side_data(packets->packet, AV_PKT_DATA_NEW_EXTRADATA, &size);
    if (extradata && size && codec->extradata_size &&
        (size != (size_t)codec->extradata_size || memcmp(extradata, codec->extradata, size) != 0))
        return error_set(err, EREFUSED,
                         "the codec's configuration changes at packet %lld" CURE_BY_ENCODING,
                         (long long)packets->video_count);
    return true;
}

static bool clock_may_jump(const struct packets *packets)
{
    return packets->demux->format->iformat->flags & AVFMT_TS_DISCONT;
}

static int64_t longest_gap(const AVStream *stream)
{
    return av_rescale_q(LONGEST_GAP_SECONDS, (AVRational){1, 1}, stream->time_base);
}

static bool is_jump(const AVStream *stream, int64_t last, int64_t time)
{
    return last != AV_NOPTS_VALUE && (time <= last || time - last > longest_gap(stream));
}

static void bridge_video(struct packets *packets)
{
    AVPacket *packet = packets->packet;
    struct stream_clock *clock = &packets->video_clock;
    if (clock_may_jump(packets) && packet->dts != AV_NOPTS_VALUE) {
        if (is_jump(packets->video, clock->last, packet->dts + clock->offset))
            clock->offset = packets->last_duration +
                            max64(clock->last - packet->dts, packets->highest_pts - packet->pts);
        clock->last = packet->dts + clock->offset;
    }
    packet->pts += clock->offset;
}

static int64_t duration_of_newest(const struct packets *packets)
{
    const AVPacket *packet = packets->packet;
    const AVStream *video = packets->video;
    if (packet->duration > 0)
        return packet->duration;
    AVRational rate = video->avg_frame_rate.num > 0 ? video->avg_frame_rate : video->r_frame_rate;
    if (rate.num > 0 && rate.den > 0)
        return av_rescale_q(1, av_inv_q(rate), video->time_base);
    return packets->video_count ? packet->pts - packets->highest_pts : 1;
}

/* Times that pass can be added, and multiplied by the time base's numerator. */
static bool is_sane(const AVStream *stream, int64_t time)
{
    int64_t limit = LARGEST_TIME / stream->time_base.num;
    return time == AV_NOPTS_VALUE || (time > -limit && time < limit);
}

static bool take_video(struct packets *packets, struct error *err)
{
    AVPacket *packet = packets->packet;
    if (packets->for_decoding) {
        guess_pts(packets);
    } else {
        if (!settle_pts(packets, err))
            return false;
        if (!check_parameters(packets, err))
            return false;
    }
    if (!is_sane(packets->video, packet->pts) || !is_sane(packets->video, packet->dts))
        return error_set(err, EDAMAGED, "packet %lld has an impossible time",
                         (long long)packets->video_count);
    bridge_video(packets);
    if (packets->video_count == 0 || packet->pts > packets->highest_pts) {
        packets->last_duration = clamp64(duration_of_newest(packets), 1, INT32_MAX);
        packets->highest_pts = packet->pts;
    }
    if (packet->pos >= 0)
        packets->position = packet->pos;
    packets->video_count++;
    return true;
}

/* At a jump the audio takes over the video's offset, which keeps them in sync. A packet that has no
 * place after those before it is left out. */
static bool take_audio(struct packets *packets)
{
    AVPacket *packet = packets->packet;
    const AVStream *audio = packets->audio;
    AVRational video_base = packets->video->time_base;
    struct stream_clock *clock = &packets->audio_clock;
    if (packet->pts == AV_NOPTS_VALUE || !is_sane(audio, packet->pts))
        return false;
    if (!clock_may_jump(packets))
        return true;
    if (is_jump(audio, clock->last,
                packet->pts + av_rescale_q(clock->offset, video_base, audio->time_base)))
        clock->offset = packets->video_clock.offset;
    packet->pts += av_rescale_q(clock->offset, video_base, audio->time_base);
    int64_t video_time = av_rescale_q(packets->highest_pts, video_base, audio->time_base);
    if (packet->pts <= clock->last ||
        (packets->video_count && is_jump(audio, clock->last, packet->pts) &&
         packet->pts > video_time + longest_gap(audio)))
        return false;
    clock->last = packet->pts;
    return true;
}

bool packets_next(struct request *req, struct packets *packets, bool *ended)
{
    const AVPacket *packet = packets->packet;
    while (demux_read(req, packets->demux, packets->packet, ended)) {
        if (*ended)
            return true;
        request_extend(req, packets->io->options.timeout);
        if (packet->size == 0)
            continue;
        if (packets_at_video(packets) && (packets->video_count || packet->flags & AV_PKT_FLAG_KEY))
            return take_video(packets, &req->error);
        if (!packets->audio || packet->stream_index != packets->audio->index)
            continue;
        if (take_audio(packets))
            return true;
    }
    return false;
}

bool packets_time_audio(const struct packets *packets, struct audio_timing *timing, int64_t origin,
                        AVPacket *packet)
{
    const AVStream *from = packets->audio;
    assert(from);
    AVRational samples = {1, from->codecpar->sample_rate};
    int64_t count = av_get_audio_frame_duration2(from->codecpar, packet->size);
    if (count <= 0)
        count = av_rescale_q(packet->duration, from->time_base, samples);
    count = clamp64(count, 0, INT32_MAX);
    /* This undoes the rounding of a container that counts in milliseconds. */
    int64_t time = av_rescale_delta(from->time_base, packet->pts, samples, (int)count,
                                    &timing->rounding, samples);
    origin = av_rescale_q(origin, packets->video->time_base, samples);
    if (__builtin_sub_overflow(time, origin, &time))
        return false;
    /* A second before the first frame is more than any decoder needs to settle. */
    if (time <= timing->last || time < -samples.den)
        return false;
    timing->last = time;
    packet->pts = time;
    packet->dts = time;
    packet->duration = count;
    return true;
}
