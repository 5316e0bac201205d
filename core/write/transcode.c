/* A scan makes the frames' times and counts them. Each packet's number then travels through the
 * decoder as its label. */
#include "core/write/transcode.h"

#include "core/media/decoder.h"
#include "core/media/packets.h"
#include "core/video/scan.h"

#include <stdlib.h>

enum { MOST_EARLY_AUDIO = 65536 };

struct transcode_pass {
    const struct transcode *how;
    int64_t reported; /* bytes */
    struct scan scan;
    struct frame_times times;
    struct packets packets;
    struct audio_timing audio;
    AVCodecContext *decoder;
    AVFrame *frame;
    struct encoder *encoder;
    int64_t origin, last_time, frames;
    int64_t hidden_from, hidden_time; /* frames that are hidden between shown ones leave no gap */
    int64_t last_dts, edit_start;     /* the latter is the number of a packet */
    AVPacket **early;                 /* audio that came before the first frame */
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
    if (frame->decode_error_flags || (frame->flags & AV_FRAME_FLAG_CORRUPT))
        return error_set(&req->error, EDAMAGED, "the decoder finds it damaged");
    if (frame->pts < 0 || frame->pts >= pass->times.count)
        return error_set(&req->error, EDAMAGED, "the container has no time for it");
    const struct frame_facts *facts = &pass->times.frames[frame->pts];
    if (facts->discard) {
        if (pass->frames && !pass->times.several_edits)
            pass->hidden_from = min64(pass->hidden_from, facts->pts);
        return true;
    }
    if (pass->hidden_from < facts->pts)
        pass->hidden_time += facts->pts - pass->hidden_from;
    pass->hidden_from = INT64_MAX;
    int64_t time = facts->pts - pass->hidden_time;
    if (pass->frames == 0)
        pass->origin = time;
    pass->last_time = pass->frames ? max64(time, pass->last_time + 1) : time;
    if (!encoder_put(req, pass->encoder, frame, pass->last_time - pass->origin,
                     pass->times.last_duration))
        return false;
    bool first = pass->frames++ == 0;
    for (size_t i = 0; first && i < pass->early_count; i++)
        if (!put_audio(pass, pass->early[i], &req->error))
            return false;
    return true;
}

/* `packet` is NULL at the end. */
static bool decode(struct request *req, struct transcode_pass *pass, const AVPacket *packet)
{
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
    /* The leading pictures of an edit's first keyframe lack what was cut off. */
    const struct frame_facts *frames = pass->times.frames;
    if (packet && status == AVERROR_INVALIDDATA &&
        frames[packet->pts].pts < frames[pass->edit_start].pts)
        return true;
    return error_from_av(&req->error, status, "decoding");
}

static bool decode_hidden(struct request *req, struct transcode_pass *pass, AVPacket *packet,
                          int size)
{
    AVPacket *hidden = av_packet_alloc();
    bool ok = hidden && av_new_packet(hidden, size) == 0;
    if (ok) {
        memcpy(hidden->data, packet->data, (size_t)size);
        hidden->pts = packet->pts;
        ok = decode(req, pass, hidden);
    } else {
        error_memory(&req->error);
    }
    av_packet_free(&hidden);
    packet->data += size;
    packet->size -= size;
    return ok;
}

static bool decode_frame(struct request *req, struct transcode_pass *pass, struct framed *frame)
{
    AVPacket *packet = frame->packet;
    packet->pts = pass->packets.video_count - 1;
    packet->flags &= ~AV_PKT_FLAG_DISCARD;
    if (pass->times.several_edits &&
        demux_starts_edit(pass->packets.demux, packet, &pass->last_dts)) {
        if (!decode(req, pass, NULL))
            return false;
        avcodec_flush_buffers(pass->decoder);
        pass->edit_start = packet->pts;
    }
    /* A new palette is in its side data too. */
    av_shrink_packet(packet, packet->size - frame->parts.palette_size);
    for (int i = 0; i < frame->parts.hidden_count; i++)
        if (!decode_hidden(req, pass, packet, frame->parts.hidden_sizes[i]))
            return false;
    return decode(req, pass, packet);
}

static bool convert_packet(struct request *req, struct transcode_pass *pass, bool ended)
{
    if (ended)
        return decode(req, pass, NULL);
    if (pass->packets.frame)
        return decode_frame(req, pass, pass->packets.frame);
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
        if (pass->how->progress && packets->position > pass->reported) {
            pass->how->progress(pass->how->context, packets->position - pass->reported);
            pass->reported = packets->position;
        }
    }
    return true;
}

static bool check_count(const struct transcode_pass *pass, struct error *err)
{
    int64_t lost = pass->scan.frame_count - pass->frames;
    if (lost > 0)
        return error_set(err, EDAMAGED, "%lld of its frames don't decode", (long long)lost);
    return true;
}

static bool encode_video(struct request *req, struct transcode_pass *pass,
                         const struct region *video, int descriptor, struct transcoded *out)
{
    if (!scan_video_for_replay(req, video, &pass->scan, &pass->times))
        return false;
    if (!packets_replay(req, &pass->packets, video, &pass->times))
        return false;
    pass->audio = AUDIO_TIMING_START;
    if (!open_decoder(pass, &req->error))
        return false;
    if (!open_encoder(pass, descriptor, &req->error))
        return false;
    if (!convert(req, pass))
        return false;
    if (!check_count(pass, &req->error))
        return false;
    if (!encoder_finish(req, pass->encoder))
        return false;
    int kept_streams = pass->packets.audio ? 2 : 1;
    out->frames = pass->frames;
    out->lost_streams = (int)pass->packets.demux->format->nb_streams - kept_streams;
    return true;
}

bool transcode_write(struct request *req, const struct region *video, const struct transcode *how,
                     int descriptor, struct transcoded *out)
{
    struct transcode_pass pass = {.how = how, .last_dts = INT64_MIN, .hidden_from = INT64_MAX};
    bool ok = encode_video(req, &pass, video, descriptor, out);
    if (ok && how->progress)
        how->progress(how->context, max64(video->length - pass.reported, 0));
    for (size_t i = 0; i < pass.early_count; i++)
        av_packet_free(&pass.early[i]);
    free(pass.early);
    encoder_free(pass.encoder);
    av_frame_free(&pass.frame);
    avcodec_free_context(&pass.decoder);
    packets_close(&pass.packets);
    packets_free_times(&pass.times);
    keyframes_free(pass.scan.keyframes);
    return ok;
}
