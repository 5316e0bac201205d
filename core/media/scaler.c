#include "core/media/scaler.h"

#include "core/base/numbers.h"
#include "core/media/libav.h"

#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

/* Before FFmpeg 7, a conversion to YUV gives the range that the pixel format implies. */
enum { YUV_KEEPS_RANGE = LIBSWSCALE_VERSION_MAJOR >= 8 };

void scaler_free(struct scaler *scaler)
{
    sws_freeContext(scaler->context);
    scaler->context = NULL;
}

void scalers_free(struct scalers *scalers)
{
    for (size_t i = 0; i < COUNT_OF(scalers->each); i++)
        scaler_free(&scalers->each[i]);
}

enum AVColorRange scaler_usual_range(const AVFrame *from)
{
    return YUV_KEEPS_RANGE ? from->color_range : AVCOL_RANGE_UNSPECIFIED;
}

bool scaler_supports(int format)
{
    return sws_isSupportedInput(format) && sws_isSupportedOutput(format);
}

/* libswscale takes a matrix that it doesn't know for BT.601. */
static enum AVColorSpace matrix_of(const AVFrame *frame)
{
    switch (frame->colorspace) {
    case AVCOL_SPC_BT709:
    case AVCOL_SPC_FCC:
    case AVCOL_SPC_SMPTE240M:
    case AVCOL_SPC_BT2020_NCL:
        return frame->colorspace;
    case AVCOL_SPC_BT2020_CL:
        return AVCOL_SPC_BT2020_NCL;
    default:
        return AVCOL_SPC_BT470BG;
    }
}

#if LIBSWSCALE_VERSION_MAJOR >= 9

/* The frame's pixels, with only those tags that the scale filter lets libswscale act on. The
 * chroma's position is not among them. */
static AVFrame *view_of(const AVFrame *frame)
{
    AVFrame *view = av_frame_alloc();
    if (!view)
        return NULL;
    memcpy(view->data, frame->data, sizeof view->data);
    memcpy(view->linesize, frame->linesize, sizeof view->linesize);
    view->format = frame->format;
    view->width = frame->width;
    view->height = frame->height;
    view->colorspace = matrix_of(frame);
    view->color_range = frame->color_range;
    return view;
}

static int convert(struct scaler *scaler, const AVFrame *from, AVFrame *to)
{
    if (!scaler->context)
        scaler->context = sws_alloc_context();
    AVFrame *source = view_of(from);
    AVFrame *target = view_of(to);
    int status = AVERROR(ENOMEM);
    if (scaler->context && source && target) {
        scaler->context->flags = SWS_BICUBIC;
        status = sws_scale_frame(scaler->context, target, source);
    }
    av_frame_free(&source);
    av_frame_free(&target);
    return status;
}

#else

static int set_up(struct SwsContext *context, const struct scaler_conversion *wanted)
{
    bool full = wanted->range == AVCOL_RANGE_JPEG;
    const struct {
        const char *name;
        int value;
    } options[] = {
        {"srcw", wanted->from_width},
        {"srch", wanted->from_height},
        {"src_format", wanted->from_format},
        {"dstw", wanted->to_width},
        {"dsth", wanted->to_height},
        {"dst_format", wanted->to_format},
        {"sws_flags", SWS_BICUBIC},
        {"src_range", full},
        {"dst_range", wanted->to_range == AVCOL_RANGE_JPEG},
    };
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(options) && status >= 0; i++)
        status = av_opt_set_int(context, options[i].name, options[i].value, 0);
    if (status >= 0)
        status = sws_init_context(context, NULL, NULL);
    if (status < 0)
        return status;

    int *unused, from_full, to_full, brightness, contrast, saturation;
    sws_getColorspaceDetails(context, &unused, &from_full, &unused, &to_full, &brightness,
                             &contrast, &saturation);
    if (wanted->range != AVCOL_RANGE_UNSPECIFIED)
        from_full = full;
    if (wanted->to_range != AVCOL_RANGE_UNSPECIFIED)
        to_full = wanted->to_range == AVCOL_RANGE_JPEG;
    const int *matrix = sws_getCoefficients(wanted->matrix);
    sws_setColorspaceDetails(context, matrix, from_full, matrix, to_full, brightness, contrast,
                             saturation);
    return 0;
}

static int convert(struct scaler *scaler, const AVFrame *from, AVFrame *to)
{
    if (!scaler->context) {
        scaler->context = sws_alloc_context();
        if (!scaler->context)
            return AVERROR(ENOMEM);
        int status = set_up(scaler->context, &scaler->conversion);
        if (status < 0)
            return status;
    }
    return sws_scale(scaler->context, (const uint8_t *const *)from->data, from->linesize, 0,
                     from->height, to->data, to->linesize);
}

#endif

/* Moves the scaler of that conversion to the front, or else puts a new one there. */
static struct scaler *scaler_for(struct scalers *scalers, const AVFrame *from, const AVFrame *to)
{
    struct scaler_conversion wanted = {
        .from_width = from->width,
        .from_height = from->height,
        .from_format = from->format,
        .matrix = matrix_of(from),
        .range = from->color_range,
        .to_width = to->width,
        .to_height = to->height,
        .to_format = to->format,
        .to_range = to->color_range,
    };
    struct scaler *each = scalers->each;
    size_t at = 0;
    while (at < COUNT_OF(scalers->each) &&
           memcmp(&each[at].conversion, &wanted, sizeof wanted) != 0)
        at++;
    if (at == COUNT_OF(scalers->each)) {
        scaler_free(&each[--at]);
        each[at].conversion = wanted;
    }
    struct scaler found = each[at];
    memmove(each + 1, each, at * sizeof *each);
    each[0] = found;
    return each;
}

bool scalers_run(struct scalers *scalers, const AVFrame *from, AVFrame *to, struct error *err)
{
    struct scaler *scaler = scaler_for(scalers, from, to);
    to->colorspace = from->colorspace == AVCOL_SPC_RGB ? AVCOL_SPC_UNSPECIFIED : from->colorspace;
    if (av_pix_fmt_desc_get(to->format)->flags & AV_PIX_FMT_FLAG_RGB)
        to->colorspace = AVCOL_SPC_RGB;
    int status = convert(scaler, from, to);
    if (status >= 0)
        return true;
    scaler_free(scaler);
    if (status == AVERROR(ENOMEM))
        return error_memory(err);
    return error_set(err, EREFUSED, "cannot convert %dx%d %s to %dx%d: %s", from->width,
                     from->height, av_get_pix_fmt_name(from->format), to->width, to->height,
                     av_err2str(status));
}

bool frame_reserve(AVFrame *frame, int format, int width, int height, struct error *err)
{
    if (frame->buf[0] && frame->format == format && frame->width == width &&
        frame->height == height)
        return true;
    av_frame_unref(frame);
    frame->format = format;
    frame->width = width;
    frame->height = height;
    int status = av_frame_get_buffer(frame, 64);
    if (status < 0)
        return error_from_av(err, status, "cannot make room for a picture");
    return true;
}
