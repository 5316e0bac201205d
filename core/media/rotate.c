#include "core/media/rotate.h"

#include "core/base/numbers.h"
#include "core/media/scaler.h"

#include <assert.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>

enum { STRIP = 64 }; /* pixels: a transposition's reads stay in the processor's cache */

bool rotate_is_possible(int format, const struct orientation *orientation)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(format);
    if (layout->flags & (AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_BITSTREAM | AV_PIX_FMT_FLAG_HWACCEL))
        return false;
    bool packed = layout->comp[0].plane == layout->comp[1].plane;
    return layout->log2_chroma_w == layout->log2_chroma_h || !(orientation->transpose || packed);
}

int rotate_best_format(int format, const struct orientation *orientation)
{
    enum AVPixelFormat best = AV_PIX_FMT_NONE;
    bool alpha = av_pix_fmt_desc_get(format)->flags & AV_PIX_FMT_FLAG_ALPHA;
    const AVPixFmtDescriptor *each = av_pix_fmt_desc_next(NULL);
    for (; each; each = av_pix_fmt_desc_next(each)) {
        enum AVPixelFormat other = av_pix_fmt_desc_get_id(each);
        if (rotate_is_possible(other, orientation) && scaler_supports(other))
            best = av_find_best_pix_fmt_of_2(best, other, format, alpha, NULL);
    }
    return best;
}

/* A plane of the result, and how to step through the source along its two axes. */
struct plane_walk {
    uint8_t *to;
    const uint8_t *from;
    ptrdiff_t to_row, right, down;
    int width, height;
};

static inline void copy_pixels(struct plane_walk walk, ptrdiff_t size)
{
    for (int left = 0; left < walk.width; left += STRIP) {
        int end = (int)min64(left + STRIP, walk.width);
        for (int y = 0; y < walk.height; y++)
            for (int x = left; x < end; x++)
                memcpy(walk.to + y * walk.to_row + x * size,
                       walk.from + y * walk.down + x * walk.right, size);
    }
}

static void rotate_plane(struct plane_walk walk, const struct orientation *orientation,
                         int pixel_size)
{
    if (orientation->flip_horizontal) {
        walk.from += (walk.width - 1) * walk.right;
        walk.right = -walk.right;
    }
    if (orientation->flip_vertical) {
        walk.from += (walk.height - 1) * walk.down;
        walk.down = -walk.down;
    }
    /* With a constant size, each copy becomes one move. */
    if (pixel_size == 1)
        copy_pixels(walk, 1);
    else if (pixel_size == 2)
        copy_pixels(walk, 2);
    else
        copy_pixels(walk, pixel_size);
}

bool rotate_frame(const AVFrame *from, const struct orientation *orientation, AVFrame *to,
                  struct error *err)
{
    assert(rotate_is_possible(from->format, orientation));
    bool transpose = orientation->transpose;
    if (!frame_reserve(to, from->format, transpose ? from->height : from->width,
                       transpose ? from->width : from->height, err))
        return false;
    to->colorspace = from->colorspace;
    to->color_range = from->color_range;

    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(from->format);
    int sizes[4];
    av_image_fill_max_pixsteps(sizes, NULL, layout);
    for (int plane = 0; plane < av_pix_fmt_count_planes(from->format); plane++) {
        bool chroma = plane == 1 || plane == 2;
        struct plane_walk walk = {
            .to = to->data[plane],
            .from = from->data[plane],
            .to_row = to->linesize[plane],
            .right = transpose ? from->linesize[plane] : sizes[plane],
            .down = transpose ? sizes[plane] : from->linesize[plane],
            .width = AV_CEIL_RSHIFT(to->width, chroma ? layout->log2_chroma_w : 0),
            .height = AV_CEIL_RSHIFT(to->height, chroma ? layout->log2_chroma_h : 0),
        };
        rotate_plane(walk, orientation, sizes[plane]);
    }
    return true;
}
