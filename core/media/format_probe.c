/* A decoder asks for a picture's memory once it has read the headers, and is refused. */
#include "core/media/format_probe.h"

#include "core/media/decoder.h"
#include "core/media/libav.h"

static int refuse_buffer(AVCodecContext *context, AVFrame *frame, int flags)
{
    (void)frame;
    (void)flags;
    *(bool *)context->opaque = true;
    return AVERROR(ENOMEM);
}

/* The decoder is expected to fail. */
static bool offer(AVCodecContext *context, struct cursor keyframe, struct error *err)
{
    AVPacket *packet = av_packet_alloc();
    AVFrame *frame = av_frame_alloc();
    bool ok = packet && frame;
    if (ok)
        ok = av_new_packet(packet, (int)keyframe.left) >= 0;
    if (ok && keyframe.left) {
        memcpy(packet->data, keyframe.data, keyframe.left);
        packet->flags = AV_PKT_FLAG_KEY;
        avcodec_send_packet(context, packet);
        avcodec_send_packet(context, NULL);
        avcodec_receive_frame(context, frame);
    }
    av_frame_free(&frame);
    av_packet_free(&packet);
    if (!ok)
        return error_memory(err);
    return true;
}

static bool probe(AVCodecContext *context, struct cursor keyframe, struct error *err)
{
    bool *asked = context->opaque;
    if (!decoder_context_open(context, err))
        return false;
    /* A wrapped library takes its own memory, and tells the format when it knows it. */
    bool asks = context->codec->capabilities & AV_CODEC_CAP_DR1;
    if (!asks && context->pix_fmt != AV_PIX_FMT_NONE)
        return true;
    if (!offer(context, keyframe, err))
        return false;
    if (asks && !*asked)
        context->pix_fmt = AV_PIX_FMT_NONE;
    return true;
}

bool format_probe(const AVCodecParameters *parameters, struct cursor keyframe,
                  struct picture_planes *out, struct error *err)
{
    AVCodecContext *context = decoder_context_new(parameters, err);
    if (!context)
        return false;
    bool asked = false;
    context->opaque = &asked;
    context->get_buffer2 = refuse_buffer;
    /* Else H.264 drops a first picture that is no IDR. */
    context->flags |= AV_CODEC_FLAG_OUTPUT_CORRUPT;
    bool ok = probe(context, keyframe, err);
    /* As in ffmpeg, the container overrides the codec. */
    AVRational aspect = parameters->sample_aspect_ratio.num > 0 ? parameters->sample_aspect_ratio
                                                                : context->sample_aspect_ratio;
    *out = (struct picture_planes){.format = context->pix_fmt,
                                   .range = context->color_range,
                                   .chroma_location = context->chroma_sample_location,
                                   .aspect = {aspect.num, aspect.den}};
    avcodec_free_context(&context);
    return ok;
}
