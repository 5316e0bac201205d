/* A packet's time travels through the decoder as its label. If the labels come back out of order,
 * the container misstates the order: the work starts again, and frames take the packets' times in
 * ascending order. */
#include "core/write/transcode.h"

#include "core/media/decoder.h"
#include "core/media/packets.h"
#include "core/video/scan.h"

#include <stdlib.h>

enum { MOST_WAITING = 256, MOST_EARLY_AUDIO = 65536 };

struct transcode_pass {
    const struct transcode *how;
    bool sorted, wants_sorting;
    int64_t *reported; /* bytes, over all passes */
    struct packets packets;
    struct audio_timing audio;
    AVCodecContext *decoder;
    AVFrame *frame;
    struct encoder *encoder;
    int64_t waiting[MOST_WAITING]; /* times that no frame has taken yet, ascending */
    int waiting_count;
    int64_t first_packet, origin, last_time, frames;
    int64_t unused, excused; /* times that got no frame, and how many may be left at the end */
    AVPacket **early;        /* audio that came before the first frame */
    size_t early_count, early_capacity;
};

static bool open_decoder(struct transcode_pass *pass, struct error *err)
{
    const AVCodecParameters *parameters = pass->packets.video->codecpar;
    pass->decoder = decoder_context_new(parameters, err);
    if (!pass->decoder)
        return false;
    pass->frame = av_frame_alloc();
    if (!pass->frame)
        return error_memory(err);
    /* H.264 marks damaged frames, but would explode at an ordinary open GOP. */
    pass->decoder->err_recognition = parameters->codec_id == AV_CODEC_ID_H264 ? 0 : AV_EF_EXPLODE;
    return decoder_context_open(pass->decoder, err);
}

static bool open_encoder(struct transcode_pass *pass, int descriptor, struct error *err)
{
    const AVStream *video = pass->packets.video;
    struct encoder_setup setup = {.encoding = pass->how->encoding,
                                  .time_base = video->time_base,
                                  .frame_rate = video->avg_frame_rate.num ? video->avg_frame_rate
                                                                          : video->r_frame_rate,
                                  .descriptor = descriptor,
                                  .like = video,
                                  .audio = pass->packets.audio};
    enum AVCodecID own = video->codecpar->codec_id;
    if (setup.encoding.codec == AV_CODEC_ID_NONE)
        setup.encoding.codec = encoder_highest_crf(own) ? own : AV_CODEC_ID_H264;
    pass->encoder = encoder_new(&setup, err);
    return pass->encoder != NULL;
}

static int64_t take_earliest(struct transcode_pass *pass)
{
    int64_t time = pass->waiting[0];
    pass->waiting_count--;
    memmove(pass->waiting, pass->waiting + 1, (size_t)pass->waiting_count * sizeof time);
    return time;
}

static void add_waiting(struct transcode_pass *pass, int64_t time)
{
    if (pass->waiting_count == MOST_WAITING) {
        take_earliest(pass);
        pass->unused++;
    }
    int at = pass->waiting_count++;
    for (; at > 0 && pass->waiting[at - 1] > time; at--)
        pass->waiting[at] = pass->waiting[at - 1];
    pass->waiting[at] = time;
}

static bool is_interlaced(const AVFrame *frame)
{
#ifdef AV_FRAME_FLAG_INTERLACED
    return frame->flags & AV_FRAME_FLAG_INTERLACED;
#else
    return frame->interlaced_frame;
#endif
}

static bool time_frame(struct transcode_pass *pass, int64_t *time, struct error *err)
{
    int64_t label = pass->frame->pts;
    *time = label / 2;
    if (!pass->sorted && (label == AV_NOPTS_VALUE || (pass->frames && *time <= pass->last_time))) {
        pass->wants_sorting = true;
        return error_set(err, EREFUSED, "its times run backwards");
    }
    /* Before the first frame, pictures may lack what was cut off. And a frame's second field may be
     * a packet of its own. */
    int passed = 0;
    while (passed < pass->waiting_count && pass->waiting[passed] < *time)
        passed++;
    if (pass->frames == 0)
        pass->excused = pass->sorted ? passed : 0;
    else if (!pass->sorted)
        pass->unused += max64(passed - is_interlaced(pass->frame), 0);
    for (; !pass->sorted && passed; passed--)
        take_earliest(pass);
    if (!pass->waiting_count)
        return error_set(err, EDAMAGED, "the container has no time for it");
    *time = take_earliest(pass);
    if (pass->frames == 0)
        pass->origin = *time;
    else
        *time = max64(*time, pass->last_time + 1);
    pass->last_time = *time;
    return true;
}

static bool keep_early_audio(struct transcode_pass *pass, const AVPacket *packet, struct error *err)
{
    if (pass->early_count == MOST_EARLY_AUDIO)
        return error_set(err, EREFUSED, "its audio starts too long before its first frame");
    if (!array_reserve(&pass->early, &pass->early_capacity, pass->early_count, sizeof(AVPacket *),
                       err))
        return false;
    AVPacket *clone = av_packet_clone(packet);
    if (!clone)
        return error_memory(err);
    pass->early[pass->early_count++] = clone;
    return true;
}

static bool put_audio(struct transcode_pass *pass, AVPacket *packet, struct error *err)
{
    if (pass->frames == 0)
        return keep_early_audio(pass, packet, err);
    if (!packets_time_audio(&pass->packets, &pass->audio, pass->origin, packet))
        return true;
    return encoder_put_audio(pass->encoder, packet, err);
}

static bool put_frame(struct request *req, struct transcode_pass *pass)
{
    const AVFrame *frame = pass->frame;
    int64_t time;
    if (frame->decode_error_flags || (frame->flags & AV_FRAME_FLAG_CORRUPT))
        return error_set(&req->error, EDAMAGED, "the decoder finds it damaged");
    if (frame->pts % 2)
        return true;
    if (!time_frame(pass, &time, &req->error))
        return false;
    if (!encoder_put(req, pass->encoder, frame, time - pass->origin, pass->packets.last_duration))
        return false;
    bool first = pass->frames++ == 0;
    for (size_t i = 0; first && i < pass->early_count; i++)
        if (!put_audio(pass, pass->early[i], &req->error))
            return false;
    return true;
}

/* An odd label marks a frame that the edit list hides. */
static bool decode(struct request *req, struct transcode_pass *pass, AVPacket *packet)
{
    bool leading = false;
    if (packet) {
        if (packet->flags & AV_PKT_FLAG_CORRUPT)
            return error_set(&req->error, EDAMAGED, "a packet is damaged or cut short");
        bool hidden = packet->flags & AV_PKT_FLAG_DISCARD;
        if (pass->packets.video_count == 1)
            pass->first_packet = packet->pts;
        leading = packet->pts < pass->first_packet;
        if (!hidden)
            add_waiting(pass, packet->pts);
        packet->pts = 2 * packet->pts + hidden;
        packet->flags &= ~AV_PKT_FLAG_DISCARD;
    }
    int status = avcodec_send_packet(pass->decoder, packet);
    while (status >= 0) {
        status = avcodec_receive_frame(pass->decoder, pass->frame);
        if (status < 0)
            break;
        if (!put_frame(req, pass))
            return false;
    }
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF)
        return true;
    if (leading && status == AVERROR_INVALIDDATA)
        return true;
    return error_from_av(&req->error, status, "decoding");
}

static bool convert_packet(struct request *req, struct transcode_pass *pass, bool ended)
{
    if (ended)
        return decode(req, pass, NULL);
    if (packets_at_video(&pass->packets))
        return decode(req, pass, pass->packets.packet);
    return put_audio(pass, pass->packets.packet, &req->error);
}

static bool convert(struct request *req, struct transcode_pass *pass)
{
    struct packets *packets = &pass->packets;
    for (bool ended = false; !ended;) {
        if (!packets_next(req, packets, &ended))
            return false;
        if (!convert_packet(req, pass, ended))
            return error_wrap(&req->error, "frame %lld", (long long)pass->frames);
        if (pass->how->progress && packets->position > *pass->reported) {
            pass->how->progress(pass->how->context, packets->position - *pass->reported);
            *pass->reported = packets->position;
        }
    }
    return true;
}

static bool check_none_lost(const struct transcode_pass *pass, struct error *err)
{
    /* These have packets that stand for no picture. */
    enum AVCodecID codec = pass->decoder->codec_id;
    if (codec == AV_CODEC_ID_MPEG4 || codec == AV_CODEC_ID_VP8)
        return true;
    bool fields = pass->decoder->field_order > AV_FIELD_PROGRESSIVE;
    int64_t lost = pass->unused + max64(pass->waiting_count - fields - pass->excused, 0);
    if (lost)
        return error_set(err, EDAMAGED, "%lld of its frames don't decode", (long long)lost);
    return true;
}

static bool encode_video(struct request *req, struct transcode_pass *pass,
                         const struct region *video, int descriptor, struct transcoded *out)
{
    if (!packets_open(req, &pass->packets, video))
        return false;
    pass->packets.for_decoding = true;
    pass->audio = AUDIO_TIMING_START;
    if (!open_decoder(pass, &req->error))
        return false;
    if (!open_encoder(pass, descriptor, &req->error))
        return false;
    if (!convert(req, pass))
        return false;
    if (!check_none_lost(pass, &req->error))
        return false;
    if (!encoder_finish(req, pass->encoder))
        return false;
    int kept_streams = pass->packets.audio ? 2 : 1;
    out->frames = pass->frames;
    out->lost_streams = (int)pass->packets.demux->format->nb_streams - kept_streams;
    return true;
}

static bool run_pass(struct request *req, struct transcode_pass *pass, const struct region *video,
                     int descriptor, struct transcoded *out)
{
    bool ok = encode_video(req, pass, video, descriptor, out);
    for (size_t i = 0; i < pass->early_count; i++)
        av_packet_free(&pass->early[i]);
    free(pass->early);
    encoder_free(pass->encoder);
    av_frame_free(&pass->frame);
    avcodec_free_context(&pass->decoder);
    packets_close(&pass->packets);
    return ok;
}

/* To a demuxer, a truncated file just ends. */
static bool check_whole(struct request *req, const struct region *video)
{
    struct scan scan = {0};
    bool ok = scan_video(req, video, &scan);
    keyframes_free(scan.keyframes);
    return ok || req->error.code == EREFUSED;
}

bool transcode_write(struct request *req, const struct region *video, const struct transcode *how,
                     int descriptor, struct transcoded *out)
{
    if (!check_whole(req, video))
        return false;
    int64_t reported = 0;
    struct transcode_pass pass = {.how = how, .reported = &reported};
    if (!run_pass(req, &pass, video, descriptor, out)) {
        if (!pass.wants_sorting)
            return false;
        pass = (struct transcode_pass){.how = how, .sorted = true, .reported = &reported};
        if (!run_pass(req, &pass, video, descriptor, out))
            return false;
    }
    if (how->progress)
        how->progress(how->context, max64(video->length - reported, 0));
    return true;
}
