#include "core/media/encoder_input.h"

#include "core/media/demux.h"

#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

enum chroma { GREY, CHROMA_420, CHROMA_422, CHROMA_444, CHROMAS };

/* For 8, 10 and 12 bits. */
static const enum AVPixelFormat formats[][CHROMAS] = {
    {AV_PIX_FMT_GRAY8, AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUV422P, AV_PIX_FMT_YUV444P},
    {AV_PIX_FMT_GRAY10, AV_PIX_FMT_YUV420P10, AV_PIX_FMT_YUV422P10, AV_PIX_FMT_YUV444P10},
    {AV_PIX_FMT_GRAY12, AV_PIX_FMT_YUV420P12, AV_PIX_FMT_YUV422P12, AV_PIX_FMT_YUV444P12},
};

static bool is_rgb(const AVFrame *frame)
{
    return av_pix_fmt_desc_get(frame->format)->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL);
}

static bool is_grey(const AVFrame *frame)
{
    return !is_rgb(frame) && av_pix_fmt_desc_get(frame->format)->nb_components <= 2;
}

static bool has_full_range(const AVFrame *frame)
{
    return frame->color_range == AVCOL_RANGE_JPEG ||
           strncmp(av_get_pix_fmt_name(frame->format), "yuvj", 4) == 0 ||
           (is_grey(frame) && frame->color_range != AVCOL_RANGE_MPEG);
}

static bool takes(const AVCodec *codec, enum AVPixelFormat format)
{
    const enum AVPixelFormat *taken = NULL;
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 13, 100)
    avcodec_get_supported_config(NULL, codec, AV_CODEC_CONFIG_PIX_FORMAT, 0, (const void **)&taken,
                                 NULL);
#else
    taken = codec->pix_fmts;
#endif
    while (taken && *taken != AV_PIX_FMT_NONE && *taken != format)
        taken++;
    return taken && *taken == format;
}

static enum chroma chroma_of(const AVCodec *codec, const AVFrame *frame, bool subsample_rgb)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    if (is_grey(frame))
        return GREY;
    bool rgb = is_rgb(frame);
    bool needs_even = rgb || codec->id == AV_CODEC_ID_H264 || codec->id == AV_CODEC_ID_HEVC;
    if (!(rgb ? subsample_rgb : layout->log2_chroma_w) || (needs_even && frame->width % 2))
        return CHROMA_444;
    if (!rgb && !layout->log2_chroma_h)
        return CHROMA_422;
    return needs_even && frame->height % 2 ? CHROMA_444 : CHROMA_420;
}

enum AVPixelFormat encoder_input_format(const AVCodec *codec, const AVFrame *frame,
                                        bool subsample_rgb)
{
    int bits = av_pix_fmt_desc_get(frame->format)->comp[0].depth;
    size_t depth = bits <= 8 ? 0 : is_rgb(frame) ? 1 : (size_t)(bits - 7) / 2;
    for (int chroma = chroma_of(codec, frame, subsample_rgb);
         depth < COUNT_OF(formats) && chroma < CHROMAS; chroma++)
        if (takes(codec, formats[depth][chroma]))
            return formats[depth][chroma];
    return AV_PIX_FMT_NONE;
}

void encoder_input_describe(const AVFrame *frame, AVCodecContext *context)
{
    context->width = frame->width;
    context->height = frame->height;
    context->sample_aspect_ratio = frame->sample_aspect_ratio;
    context->color_primaries = frame->color_primaries;
    context->color_trc = frame->color_trc;
    if (is_rgb(frame)) {
        context->colorspace = AVCOL_SPC_BT709;
        context->color_range = AVCOL_RANGE_MPEG;
        return;
    }
    if (frame->colorspace != AVCOL_SPC_RGB)
        context->colorspace = frame->colorspace;
    context->color_range = has_full_range(frame) ? AVCOL_RANGE_JPEG : frame->color_range;
    context->chroma_sample_location = frame->chroma_location;
}

static int set_up(struct SwsContext *scaler, const AVCodecContext *to, const AVFrame *from)
{
    bool from_full = has_full_range(from), to_full = to->color_range == AVCOL_RANGE_JPEG;
    const char *names[] = {"srcw",       "srch",      "dstw",      "dsth",     "src_format",
                           "dst_format", "src_range", "dst_range", "sws_flags"};
    const int values[] = {to->width,  to->height,   to->width,
                          to->height, from->format, to->pix_fmt,
                          from_full,  to_full,      SWS_BICUBIC | SWS_ACCURATE_RND};
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(names) && status >= 0; i++)
        status = av_opt_set_int(scaler, names[i], values[i], 0);
    if (status < 0 || (status = sws_init_context(scaler, NULL, NULL)) < 0)
        return status;
    const int *matrix = sws_getCoefficients(to->colorspace);
    bool has_matrix = !is_rgb(from) && !is_grey(from);
    sws_setColorspaceDetails(scaler, has_matrix ? sws_getCoefficients(from->colorspace) : matrix,
                             from_full, matrix, to_full, 0, 1 << 16, 1 << 16);
    return 0;
}

static int scale(struct scaler *scaler, const AVCodecContext *context, const AVFrame *from,
                 AVFrame *to)
{
    struct conversion wanted = {
        .from_format = from->format, .matrix = from->colorspace, .range = from->color_range};
    if (!scaler->context || memcmp(&wanted, &scaler->conversion, sizeof wanted) != 0) {
        scaler_free(scaler);
        scaler->conversion = wanted;
        scaler->context = sws_alloc_context();
        int status = scaler->context ? set_up(scaler->context, context, from) : AVERROR(ENOMEM);
        if (status < 0)
            return status;
    }
    return sws_scale(scaler->context, (const uint8_t *const *)from->data, from->linesize, 0,
                     from->height, to->data, to->linesize);
}

bool encoder_input_convert(struct scaler *scaler, const AVCodecContext *context,
                           const AVFrame *from, AVFrame *to, struct error *err)
{
    if (from->width != context->width || from->height != context->height)
        return error_set(err, EREFUSED, "its size, %dx%d, is not that of the first frame, %dx%d",
                         from->width, from->height, context->width, context->height);
    if (!frame_reserve(to, context->pix_fmt, from->width, from->height, err))
        return false;
    to->colorspace = context->colorspace;
    to->color_range = context->color_range;
    to->color_primaries = context->color_primaries;
    to->color_trc = context->color_trc;
    to->sample_aspect_ratio = context->sample_aspect_ratio;
    int status = scale(scaler, context, from, to);
    return status >= 0 || error_from_av(err, status, "cannot convert its pixels");
}
