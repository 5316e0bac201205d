#include "core/media/encoder_choice.h"

#include "core/media/encoder_input.h"

#include <libavutil/avstring.h>
#include <libavutil/pixdesc.h>

/* A rate factor alone lets busy pictures fall below 40 dB, so the defaults cap the quantizer. */
static const struct choice {
    enum AVCodecID codec;
    const char *encoder;
    int crf, highest_quantizer;
    const char *options, *default_options;
    bool needs_plain_size; /* even, and at least 64 a side */
} choices[] = {
    {AV_CODEC_ID_H264, "libx264", 18, 19, "preset=fast forced-idr=1 x264-params=scenecut=0",
     "tune=psnr"},
    {AV_CODEC_ID_HEVC, "libx265", 18, 19,
     "preset=fast forced-idr=1 x265-params=scenecut=0:open-gop=0:info=0:log-level=none",
     "tune=psnr"},
    {AV_CODEC_ID_AV1, "libsvtav1", 9, 0, "preset=9 svtav1-params=scd=0:irefresh-type=2:enable-tf=0",
     "", true},
    {AV_CODEC_ID_AV1, "libaom-av1", 9, 0, "cpu-used=6 row-mt=1 arnr-strength=0", ""},
    {AV_CODEC_ID_VP9, "libvpx-vp9", 9, 0, "cpu-used=4 row-mt=1", ""},
};

enum AVCodecID encoder_codec_named(const char *name)
{
    static const struct {
        enum AVCodecID codec;
        const char *names;
    } aliases[] = {
        {AV_CODEC_ID_H264, "h264,h.264,avc,avc1,x264,libx264"},
        {AV_CODEC_ID_HEVC, "hevc,h265,h.265,hvc1,hev1,x265,libx265"},
        {AV_CODEC_ID_AV1, "av1,av01,svtav1,svt-av1,libsvtav1,aom,libaom,libaom-av1"},
        {AV_CODEC_ID_VP9, "vp9,vp09,vpx-vp9,libvpx-vp9"},
    };
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (!strchr(name, ',') && av_match_name(name, aliases[i].names))
            return aliases[i].codec;
    return AV_CODEC_ID_NONE;
}

int encoder_highest_crf(enum AVCodecID codec)
{
    if (codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC)
        return 51;
    return codec == AV_CODEC_ID_AV1 || codec == AV_CODEC_ID_VP9 ? 63 : 0;
}

static int set_quality(const struct choice *choice, int crf, AVCodecContext *context,
                       AVDictionary **options)
{
    if (crf != DEFAULT_CRF)
        return av_dict_set_int(options, "crf", crf, 0);
    /* x264 counts its limit from the finest quantizer, which depends on the depth. */
    int extra_bits = av_pix_fmt_desc_get(context->pix_fmt)->comp[0].depth - 8;
    if (choice->highest_quantizer)
        context->qmax =
            choice->highest_quantizer + (choice->codec == AV_CODEC_ID_H264 ? 6 * extra_bits : 0);
    int status = av_dict_parse_string(options, choice->default_options, "=", " ", 0);
    return status < 0 ? status : av_dict_set_int(options, "crf", choice->crf, 0);
}

static int open_codec(const struct choice *choice, const struct encoder_setup *setup,
                      AVCodecContext *context)
{
    /* Only rate control sees this, and not every encoder takes every rate. */
    double rate = setup->frame_rate.den ? av_q2d(setup->frame_rate) : 0;
    context->framerate = rate >= 1 && rate <= 240 ? av_d2q(rate, 65535) : (AVRational){30, 1};
    context->time_base = av_inv_q(context->framerate);
    context->gop_size = context->keyint_min = setup->encoding.gop;
    context->bit_rate = 0;
    context->thread_count = 0;
    context->flags |= AV_CODEC_FLAG_GLOBAL_HEADER | AV_CODEC_FLAG_CLOSED_GOP;
    if (setup->in_order)
        context->max_b_frames = 0;
    AVDictionary *options = NULL;
    int status = av_dict_parse_string(&options, choice->options, "=", " ", 0);
    if (status >= 0)
        status = set_quality(choice, setup->encoding.crf, context, &options);
    if (status >= 0)
        status = avcodec_open2(context, NULL, &options);
    av_dict_free(&options);
    return status;
}

/* To SVT-AV1's wrapper, a rate factor of 0 means none, and a GOP of 1 gives no keyframes. */
static bool suits(const struct choice *choice, const struct encoding *encoding,
                  const AVFrame *frame)
{
    return !choice->needs_plain_size ||
           (encoding->crf != 0 && encoding->gop > 1 && frame->width % 2 == 0 &&
            frame->height % 2 == 0 && min64(frame->width, frame->height) >= 64);
}

AVCodecContext *encoder_choose(const struct encoder_setup *setup, const AVFrame *frame,
                               struct error *err)
{
    const char *name = avcodec_get_name(setup->encoding.codec);
    const char *pixels = av_get_pix_fmt_name(frame->format);
    int highest_crf = encoder_highest_crf(setup->encoding.codec);
    if (setup->encoding.crf > highest_crf) {
        error_format(err, EINVAL, "%s takes a --crf of at most %d", name, highest_crf);
        return NULL;
    }
    error_format(err, EREFUSED, "this FFmpeg has no encoder for %s at %dx%d", name, frame->width,
                 frame->height);
    for (const struct choice *choice = choices; choice < choices + COUNT_OF(choices); choice++) {
        const AVCodec *codec = avcodec_find_encoder_by_name(choice->encoder);
        if (choice->codec != setup->encoding.codec || !codec ||
            !suits(choice, &setup->encoding, frame))
            continue;
        enum AVPixelFormat format = encoder_input_format(codec, frame, !setup->like);
        if (format == AV_PIX_FMT_NONE) {
            error_format(err, EREFUSED, "%s cannot keep the depth and chroma of %s", name, pixels);
            continue;
        }
        AVCodecContext *context = avcodec_alloc_context3(codec);
        int status = AVERROR(ENOMEM);
        if (context) {
            context->pix_fmt = format;
            encoder_input_describe(frame, context);
            status = open_codec(choice, setup, context);
        }
        if (status >= 0)
            return context;
        avcodec_free_context(&context);
        error_format(err, status == AVERROR(ENOMEM) ? ENOMEM : EREFUSED,
                     "%s cannot encode %dx%d %s: %s", choice->encoder, frame->width, frame->height,
                     pixels, av_err2str(status));
    }
    return NULL;
}
