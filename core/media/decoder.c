#include "core/media/decoder.h"

#include "core/media/libav.h"

#include <assert.h>
#include <stdlib.h>

struct decoder {
    AVCodecContext *context;
    AVPacket *packet;
    AVFrame *received, *kept;
};

AVCodecContext *decoder_context_new(const AVCodecParameters *parameters, struct error *err)
{
    const AVCodec *codec = avcodec_find_decoder(parameters->codec_id);
    if (!codec) {
        error_format(err, EREFUSED, "this FFmpeg has no decoder for %s",
                     avcodec_get_name(parameters->codec_id));
        return NULL;
    }
    AVCodecContext *context = codec_context_new(codec, parameters, err);
    if (!context)
        return NULL;
    /* With more threads, not every decoder tells of damage. */
    context->thread_count = 1;
    context->max_pixels = LARGEST_PICTURE;
    /* Otherwise a crop at the left is rounded down, to keep the rows aligned in memory. */
    context->flags |= AV_CODEC_FLAG_UNALIGNED;
    return context;
}

bool decoder_context_open(AVCodecContext *context, struct error *err)
{
    int status = avcodec_open2(context, NULL, NULL);
    if (status < 0)
        return error_from_av(err, status, "opening the decoder");
    return true;
}

static void configure(AVCodecContext *context, int depth)
{
    if (context->codec_id != AV_CODEC_ID_H264) {
        /* TIFF would explode at any tag that it doesn't know. */
        context->err_recognition = context->codec_id == AV_CODEC_ID_TIFF ? 0 : AV_EF_EXPLODE;
        return;
    }
    /* H.264 marks damaged frames, but would explode at an ordinary open GOP. And its caller knows
     * better than its heuristics which frames are whole after a start that is no IDR. */
    context->flags |= AV_CODEC_FLAG_OUTPUT_CORRUPT;
    context->has_b_frames = FFMIN(depth, 16);
}

static bool open_codec(struct decoder *decoder, const AVCodecParameters *parameters, int depth,
                       struct error *err)
{
    decoder->context = decoder_context_new(parameters, err);
    if (!decoder->context)
        return false;
    decoder->packet = av_packet_alloc();
    decoder->received = av_frame_alloc();
    decoder->kept = av_frame_alloc();
    if (!decoder->packet || !decoder->received || !decoder->kept)
        return error_memory(err);
    configure(decoder->context, depth);
    return decoder_context_open(decoder->context, err);
}

struct decoder *decoder_new(const AVCodecParameters *parameters, int depth, struct error *err)
{
    struct decoder *decoder = allocate(1, sizeof *decoder, err);
    if (!decoder)
        return NULL;
    if (open_codec(decoder, parameters, depth, err))
        return decoder;
    decoder_free(decoder);
    return NULL;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    av_frame_free(&decoder->received);
    av_frame_free(&decoder->kept);
    av_packet_free(&decoder->packet);
    avcodec_free_context(&decoder->context);
    free(decoder);
}

void decoder_restart(struct decoder *decoder)
{
    av_frame_unref(decoder->kept);
    avcodec_flush_buffers(decoder->context);
    /* In newer FFmpegs, HEVC's queue of finished frames outlasts a flush. */
    while (avcodec_receive_frame(decoder->context, decoder->received) >= 0)
        continue;
}

static bool send_part(struct decoder *decoder, struct cursor part, struct cursor palette,
                      int64_t label, bool keyframe, struct error *err)
{
    if (part.left == 0)
        return error_set(err, EDAMAGED, "decoding: the packet is empty");
    assert(part.left <= INT_MAX - AV_INPUT_BUFFER_PADDING_SIZE);
    /* libavcodec would make this padded copy of a packet that it can't share, too. */
    AVPacket *copy = decoder->packet;
    av_packet_unref(copy);
    if (av_new_packet(copy, (int)part.left) < 0)
        return error_memory(err);
    memcpy(copy->data, part.data, part.left);
    if (palette.left) {
        uint8_t *colours = av_packet_new_side_data(copy, AV_PKT_DATA_PALETTE, palette.left);
        if (!colours)
            return error_memory(err);
        memcpy(colours, palette.data, palette.left);
    }
    copy->pts = label;
    copy->flags = keyframe ? AV_PKT_FLAG_KEY : 0;
    int status = avcodec_send_packet(decoder->context, copy);
    av_packet_unref(copy);
    if (status < 0)
        return error_from_av(err, status, "decoding");
    return true;
}

bool decoder_send(struct decoder *decoder, struct cursor packet, const struct packet_parts *parts,
                  int64_t label, bool keyframe, struct error *err)
{
    const struct cursor none = {0};
    for (int i = 0; i < parts->hidden_count; i++) {
        struct cursor hidden = cursor_take(&packet, (size_t)parts->hidden_sizes[i]);
        if (!send_part(decoder, hidden, none, label, keyframe && i == 0, err))
            return false;
    }
    struct cursor shown = cursor_take(&packet, packet.left - (size_t)parts->palette_size);
    return send_part(decoder, shown, packet, label, keyframe && parts->hidden_count == 0, err);
}

bool decoder_drain(struct decoder *decoder, struct error *err)
{
    int status = avcodec_send_packet(decoder->context, NULL);
    if (status < 0)
        return error_from_av(err, status, "decoding");
    return true;
}

bool decoder_receive(struct decoder *decoder, struct decoder_output *out, struct error *err)
{
    AVFrame *frame = decoder->received;
    int status = avcodec_receive_frame(decoder->context, frame);
    *out = (struct decoder_output){0};
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF)
        return true;
    if (status < 0)
        return error_from_av(err, status, "decoding");
    bool corrupt =
        (frame->flags & AV_FRAME_FLAG_CORRUPT) && decoder->context->codec_id != AV_CODEC_ID_H264;
    *out = (struct decoder_output){
        .frame = frame, .label = frame->pts, .damaged = corrupt || frame->decode_error_flags};
    return true;
}

const AVFrame *decoder_keep(struct decoder *decoder)
{
    av_frame_unref(decoder->kept);
    av_frame_move_ref(decoder->kept, decoder->received);
    return decoder->kept;
}
