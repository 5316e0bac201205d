#include "core/media/jpeg.h"

#include "core/media/demux.h"
#include "core/media/scaler.h"

#include <libavcodec/avcodec.h>

enum { QUANTIZER = 2 }; /* ffmpeg's -q:v, from 2 (best) to 31 */

/* JFIF's one colour space, whatever the video's was: BT.601 at full range, in 16.16 fixed point. */
static void fill_planes(AVFrame *frame, const uint8_t *rgb)
{
    const int half = (1 << 15) - 1, middle = (128 << 16) + half;
    for (ptrdiff_t y = 0; y < frame->height; y++) {
        uint8_t *luma = frame->data[0] + y * frame->linesize[0];
        uint8_t *blue = frame->data[1] + y * frame->linesize[1];
        uint8_t *red = frame->data[2] + y * frame->linesize[2];
        for (int x = 0, width = frame->width; x < width; x++, rgb += 3) {
            int r = rgb[0], g = rgb[1], b = rgb[2];
            luma[x] = (19595 * r + 38470 * g + 7471 * b + half) >> 16;
            blue[x] = (-11059 * r - 21709 * g + 32768 * b + middle) >> 16;
            red[x] = (32768 * r - 27439 * g - 5329 * b + middle) >> 16;
        }
    }
}

static int encode(AVCodecContext *encoder, AVFrame *frame, AVPacket *packet)
{
    encoder->width = frame->width;
    encoder->height = frame->height;
    encoder->pix_fmt = frame->format;
    encoder->color_range = frame->color_range = AVCOL_RANGE_JPEG;
    encoder->time_base = (AVRational){1, 1};
    encoder->sample_aspect_ratio = (AVRational){1, 1}; /* or there is no JFIF header */
    encoder->flags |= AV_CODEC_FLAG_QSCALE | AV_CODEC_FLAG_BITEXACT;
    encoder->global_quality = frame->quality = QUANTIZER * FF_QP2LAMBDA;
    encoder->thread_count = 1;
    int status = avcodec_open2(encoder, NULL, NULL);
    if (status >= 0)
        status = avcodec_send_frame(encoder, frame);
    return status < 0 ? status : avcodec_receive_packet(encoder, packet);
}

bool jpeg_put(const struct picture_spec *spec, const uint8_t *pixels, struct buffer *out,
              struct error *err)
{
    if (spec->pixels != PIXELS_RGB24)
        return error_set(err, ENOENT, "a JPEG holds only 8-bit RGB");
    const AVCodec *codec = avcodec_find_encoder_by_name("mjpeg");
    if (!codec)
        return error_set(err, EREFUSED, "this FFmpeg has no JPEG encoder");
    AVCodecContext *encoder = avcodec_alloc_context3(codec);
    AVFrame *frame = av_frame_alloc();
    AVPacket *packet = av_packet_alloc();
    bool ok = encoder && frame && packet
                  ? frame_reserve(frame, AV_PIX_FMT_YUVJ444P, spec->width, spec->height, err)
                  : error_memory(err);
    if (ok) {
        fill_planes(frame, pixels);
        int status = encode(encoder, frame, packet);
        if (status >= 0)
            buffer_put(out, packet->data, packet->size);
        ok =
            status >= 0 ? buffer_check(out, err) : error_from_av(err, status, "cannot make a JPEG");
    }
    av_packet_free(&packet);
    av_frame_free(&frame);
    avcodec_free_context(&encoder);
    return ok;
}
