#include "core/media/planes.h"

#include "core/base/numbers.h"

#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>

enum { LIMITED_BLACK = 16, NO_COLOUR = 128 }; /* in 8 bits */

static bool is_chroma(int plane)
{
    return plane == 1 || plane == 2;
}

bool planes_have_parts(int format)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(format);
    if (layout->flags & (AV_PIX_FMT_FLAG_BITSTREAM | AV_PIX_FMT_FLAG_BAYER))
        return false;
    return (layout->flags & AV_PIX_FMT_FLAG_PLANAR) || layout->log2_chroma_w == 0;
}

bool planes_on_grid(int format, struct rectangle area)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(format);
    return (area.left | area.width) % (1 << layout->log2_chroma_w) == 0 &&
           (area.top | area.height) % (1 << layout->log2_chroma_h) == 0;
}

/* A palette is no plane, and stays where it is. */
static void find_corner(const AVFrame *frame, int left, int top, uint8_t *out[4])
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    int steps[4];
    av_image_fill_max_pixsteps(steps, NULL, layout);
    memcpy(out, frame->data, 4 * sizeof *out);
    for (int plane = 0; plane < av_pix_fmt_count_planes(frame->format); plane++) {
        ptrdiff_t x = is_chroma(plane) ? left >> layout->log2_chroma_w : left;
        ptrdiff_t y = is_chroma(plane) ? top >> layout->log2_chroma_h : top;
        out[plane] += y * frame->linesize[plane] + x * steps[plane];
    }
}

void planes_view(const AVFrame *frame, struct rectangle area, AVFrame *view)
{
    find_corner(frame, area.left, area.top, view->data);
    memcpy(view->linesize, frame->linesize, sizeof view->linesize);
    view->format = frame->format;
    view->width = area.width;
    view->height = area.height;
    view->colorspace = frame->colorspace;
    view->color_range = frame->color_range;
}

void planes_paste(const AVFrame *from, struct rectangle area, AVFrame *to)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(to->format);
    int cut_left = (int)max64(-area.left, 0) >> layout->log2_chroma_w << layout->log2_chroma_w;
    int cut_top = (int)max64(-area.top, 0) >> layout->log2_chroma_h << layout->log2_chroma_h;
    uint8_t *source[4], *target[4];
    find_corner(from, cut_left, cut_top, source);
    find_corner(to, (int)max64(area.left, 0), (int)max64(area.top, 0), target);
    const uint8_t *constant[] = {source[0], source[1], source[2], source[3]};
    av_image_copy(target, to->linesize, constant, from->linesize, to->format,
                  (int)min64(area.width, to->width), (int)min64(area.height, to->height));
}

struct rectangle planes_pad_area(const AVFrame *frame, struct rectangle area)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    int across = 1 << layout->log2_chroma_w, down = 1 << layout->log2_chroma_h;
    area.left -= area.left % across;
    area.top -= area.top % down;
    if (area.width > across && area.width < frame->width)
        area.width -= area.width % across;
    if (area.height > down && area.height < frame->height)
        area.height -= area.height % down;
    return area;
}

bool planes_are_full(const AVFrame *frame)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    if (layout->flags & AV_PIX_FMT_FLAG_RGB)
        return true;
    if (frame->color_range != AVCOL_RANGE_UNSPECIFIED)
        return frame->color_range == AVCOL_RANGE_JPEG;
    return layout->nb_components < 3 || strchr(layout->name, 'j');
}

static void fill_row(uint8_t *row, int size, int value, int depth)
{
    if (depth == 8 || value == 0) {
        memset(row, value, size);
        return;
    }
    for (int at = 0; at < size; at += 2)
        store_le(row + at, (uint64_t)value << (depth - 8), 2);
}

void planes_blacken(AVFrame *frame)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    int black = planes_are_full(frame) ? 0 : LIMITED_BLACK;
    for (int plane = 0; plane < av_pix_fmt_count_planes(frame->format); plane++) {
        int size = av_image_get_linesize(frame->format, frame->width, plane);
        int rows = AV_CEIL_RSHIFT(frame->height, is_chroma(plane) ? layout->log2_chroma_h : 0);
        uint8_t *first = frame->data[plane];
        fill_row(first, size, is_chroma(plane) ? NO_COLOUR : black, layout->comp[0].depth);
        for (ptrdiff_t y = 1; y < rows; y++)
            memcpy(first + y * frame->linesize[plane], first, size);
    }
}
