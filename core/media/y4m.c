#include "core/media/y4m.h"

#include "core/base/numbers.h"

#include <assert.h>
#include <libavutil/pixdesc.h>
#include <stdio.h>

enum { GSTREAMER_LONGEST_HEADER = 80 };

static const struct {
    enum AVPixelFormat format;
    const char *tag;
} formats[] = {
    {AV_PIX_FMT_YUV420P, "420jpeg"},    {AV_PIX_FMT_YUVJ420P, "420jpeg"},
    {AV_PIX_FMT_YUV422P, "422"},        {AV_PIX_FMT_YUVJ422P, "422"},
    {AV_PIX_FMT_YUV444P, "444"},        {AV_PIX_FMT_YUVJ444P, "444"},
    {AV_PIX_FMT_YUV411P, "411"},        {AV_PIX_FMT_YUVJ411P, "411"},
    {AV_PIX_FMT_YUV420P9LE, "420p9"},   {AV_PIX_FMT_YUV422P9LE, "422p9"},
    {AV_PIX_FMT_YUV444P9LE, "444p9"},   {AV_PIX_FMT_YUV420P10LE, "420p10"},
    {AV_PIX_FMT_YUV422P10LE, "422p10"}, {AV_PIX_FMT_YUV444P10LE, "444p10"},
    {AV_PIX_FMT_YUV420P12LE, "420p12"}, {AV_PIX_FMT_YUV422P12LE, "422p12"},
    {AV_PIX_FMT_YUV444P12LE, "444p12"}, {AV_PIX_FMT_YUV420P14LE, "420p14"},
    {AV_PIX_FMT_YUV422P14LE, "422p14"}, {AV_PIX_FMT_YUV444P14LE, "444p14"},
    {AV_PIX_FMT_YUV420P16LE, "420p16"}, {AV_PIX_FMT_YUV422P16LE, "422p16"},
    {AV_PIX_FMT_YUV444P16LE, "444p16"}, {AV_PIX_FMT_GRAY8, "mono"},
    {AV_PIX_FMT_GRAY9LE, "mono9"},      {AV_PIX_FMT_GRAY10LE, "mono10"},
    {AV_PIX_FMT_GRAY12LE, "mono12"},    {AV_PIX_FMT_GRAY16LE, "mono16"},
};

int y4m_format_for(int format)
{
    enum AVPixelFormat best = AV_PIX_FMT_NONE;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i].format == format)
            return format;
        /* Of the twins, the one that implies a range is only for frames that have it already. */
        if (!strchr(av_get_pix_fmt_name(formats[i].format), 'j'))
            best = av_find_best_pix_fmt_of_2(best, formats[i].format, format, false, NULL);
    }
    return best;
}

static const char *chroma_tag(const struct picture_planes *planes)
{
    if (planes->format == AV_PIX_FMT_YUV420P && planes->chroma_location == AVCHROMA_LOC_LEFT)
        return "420mpeg2";
    if (planes->format == AV_PIX_FMT_YUV420P && planes->chroma_location == AVCHROMA_LOC_TOPLEFT)
        return "420paldv";
    size_t at = 0;
    while (formats[at].format != planes->format) {
        at++;
        assert(at < COUNT_OF(formats));
    }
    return formats[at].tag;
}

static const char *range_field(const struct picture_planes *planes)
{
    if (planes->range == AVCOL_RANGE_JPEG)
        return " XCOLORRANGE=FULL";
    return planes->range == AVCOL_RANGE_MPEG ? " XCOLORRANGE=LIMITED" : "";
}

int y4m_header(const struct picture_spec *spec, char out[Y4M_LONGEST_HEADER])
{
    const struct picture_planes *planes = &spec->planes;
    int size = snprintf(out, Y4M_LONGEST_HEADER, "YUV4MPEG2 W%d H%d F%d:%d Ip A%d:%d C%s",
                        spec->width, spec->height, planes->rate.numerator, planes->rate.denominator,
                        planes->aspect.numerator, planes->aspect.denominator, chroma_tag(planes));
    const char *range = range_field(planes);
    /* A limited range is what readers assume anyway. */
    if (planes->range == AVCOL_RANGE_MPEG && size + strlen(range) >= GSTREAMER_LONGEST_HEADER)
        range = "";
    return size + snprintf(out + size, Y4M_LONGEST_HEADER - size, "%s\n", range);
}
