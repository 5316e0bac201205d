/* The steps are ffmpeg's, in its order: rotate, crop, scale and convert, then cut or pad.
 * Subsampled chroma makes that order matter. */
#include "core/media/converter.h"

#include "core/base/numbers.h"
#include "core/media/planes.h"
#include "core/media/rotate.h"
#include "core/media/scaler.h"

#include <assert.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <stdlib.h>

enum { VECTOR_PIXELS = 16, VECTOR_ALIGNMENT = 16 };

struct converter {
    struct scalers scalers;
    AVFrame *rotatable, *upright, *croppable, *scaled;
    AVFrame *cropped, *result, *inside; /* these point at the memory of others */
};

struct converter *converter_new(struct error *err)
{
    struct converter *converter = allocate(1, sizeof *converter, err);
    if (!converter)
        return NULL;
    AVFrame **frames[] = {&converter->rotatable, &converter->upright, &converter->croppable,
                          &converter->scaled,    &converter->cropped, &converter->result,
                          &converter->inside};
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        *frames[i] = av_frame_alloc();
        if (!*frames[i]) {
            converter_free(converter);
            error_memory(err);
            return NULL;
        }
    }
    return converter;
}

void converter_free(struct converter *converter)
{
    if (!converter)
        return;
    scalers_free(&converter->scalers);
    av_frame_free(&converter->rotatable);
    av_frame_free(&converter->upright);
    av_frame_free(&converter->croppable);
    av_frame_free(&converter->scaled);
    av_frame_free(&converter->cropped);
    av_frame_free(&converter->result);
    av_frame_free(&converter->inside);
    free(converter);
}

static int result_format(const struct picture_spec *spec)
{
    if (spec->pixels == PIXELS_PLANES)
        return spec->planes.format;
    return spec->pixels == PIXELS_RGB48 ? AV_PIX_FMT_RGB48LE : AV_PIX_FMT_RGB24;
}

static enum AVColorRange range_for(const AVFrame *frame, const struct picture_spec *spec)
{
    if (spec->pixels == PIXELS_PLANES)
        return (enum AVColorRange)spec->planes.range;
    return scaler_usual_range(frame);
}

/* Converts `frame` into `to`, at the same size. */
static const AVFrame *reformat(struct converter *converter, const AVFrame *frame, int format,
                               const struct picture_spec *spec, AVFrame *to, struct error *err)
{
    if (!frame_reserve(to, format, frame->width, frame->height, err))
        return NULL;
    to->color_range = range_for(frame, spec);
    if (!scalers_run(&converter->scalers, frame, to, err))
        return NULL;
    return to;
}

/* For a frame that can't be rotated as it is. */
static int format_to_rotate(const AVFrame *frame, const struct orientation *orientation,
                            const struct picture_spec *spec)
{
    struct rectangle source = spec->crop;
    if (source.width == 0) {
        source.width = orientation->transpose ? frame->height : frame->width;
        source.height = orientation->transpose ? frame->width : frame->height;
    }
    bool scaled = spec->width != source.width || spec->height != source.height;
    if (scaled || spec->fit != FIT_STRETCH || spec->pixels == PIXELS_PLANES)
        return rotate_best_format(frame->format, orientation);
    return result_format(spec);
}

static const AVFrame *make_upright(struct converter *converter, const AVFrame *frame,
                                   const struct orientation *orientation,
                                   const struct picture_spec *spec, struct error *err)
{
    if (!rotate_is_needed(orientation))
        return frame;
    if (!rotate_is_possible(frame->format, orientation))
        frame = reformat(converter, frame, format_to_rotate(frame, orientation, spec), spec,
                         converter->rotatable, err);
    if (!frame)
        return NULL;
    if (!rotate_frame(frame, orientation, converter->upright, err))
        return NULL;
    return converter->upright;
}

/* A crop that parts the pixels of one chroma sample would shift the colours, so RGB is made first.
 * Planes stay as they were decoded. */
static bool can_crop(const AVFrame *frame, const struct picture_spec *spec)
{
    if (!planes_have_parts(frame->format))
        return false;
    return spec->pixels == PIXELS_PLANES || planes_on_grid(frame->format, spec->crop);
}

static const AVFrame *make_cropped(struct converter *converter, const AVFrame *frame,
                                   const struct picture_spec *spec, struct error *err)
{
    if (spec->crop.width == 0)
        return frame;
    struct picture_spec checked = *spec;
    if (!picture_resolve(&checked, frame->width, frame->height, err))
        return NULL;
    if (!can_crop(frame, spec))
        frame = reformat(converter, frame, result_format(spec), spec, converter->croppable, err);
    if (!frame)
        return NULL;
    planes_view(frame, spec->crop, converter->cropped);
    return converter->cropped;
}

static AVFrame *frame_result(struct converter *converter, const AVFrame *frame,
                             const struct picture_spec *spec, uint8_t *out)
{
    AVFrame *result = converter->result;
    result->format = result_format(spec);
    result->width = spec->width;
    result->height = spec->height;
    result->color_range = range_for(frame, spec);
    av_image_fill_arrays(result->data, result->linesize, out, result->format, spec->width,
                         spec->height, 1);
    return result;
}

static bool needs_scaler(const AVFrame *frame, const AVFrame *result, struct placement placed,
                         const struct picture_spec *spec)
{
    if (frame->format != result->format)
        return true;
    if (frame->width != placed.width || frame->height != placed.height)
        return true;
    return spec->pixels == PIXELS_PLANES && planes_are_full(frame) != planes_are_full(result);
}

/* Whether vector code writes nothing outside of it. */
static bool suits_vectors(const AVFrame *frame)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    bool suits = frame->width % (VECTOR_PIXELS << layout->log2_chroma_w) == 0;
    for (int plane = 0; plane < av_pix_fmt_count_planes(frame->format); plane++)
        suits &= ((uintptr_t)frame->data[plane] | frame->linesize[plane]) % VECTOR_ALIGNMENT == 0;
    return suits;
}

static bool write_picture(struct converter *converter, const AVFrame *frame,
                          const struct picture_spec *spec, struct placement placed, uint8_t *out,
                          struct error *err)
{
    AVFrame *result = frame_result(converter, frame, spec, out);
    struct rectangle area = {placed.width, placed.height, placed.left, placed.top};
    if (spec->fit == FIT_PAD) {
        planes_blacken(result);
        area = planes_pad_area(result, area);
    }
    bool is_cut = placed.width > spec->width || placed.height > spec->height ||
                  area.width != placed.width || area.height != placed.height;
    if (!needs_scaler(frame, result, placed, spec)) {
        planes_paste(frame, area, result);
        return true;
    }
    if (!is_cut) {
        planes_view(result, area, converter->inside);
        if (suits_vectors(converter->inside))
            return scalers_run(&converter->scalers, frame, converter->inside, err);
    }
    AVFrame *scaled = converter->scaled;
    if (!frame_reserve(scaled, result->format, placed.width, placed.height, err))
        return false;
    scaled->color_range = result->color_range;
    if (!scalers_run(&converter->scalers, frame, scaled, err))
        return false;
    planes_paste(scaled, area, result);
    return true;
}

/* The first component alone, as 16-bit numbers. */
static const AVFrame *take_luma(struct converter *converter, const AVFrame *frame,
                                struct error *err)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    if (layout->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL) || layout->comp[0].depth > 16) {
        error_set(err, EREFUSED, "its pixel format, %s, has no luma of up to 16 bits",
                  layout->name);
        return NULL;
    }
    AVFrame *luma = converter->rotatable;
    if (!frame_reserve(luma, AV_PIX_FMT_GRAY16, frame->width, frame->height, err))
        return NULL;
    const uint8_t *planes[] = {frame->data[0], frame->data[1], frame->data[2], frame->data[3]};
    for (int y = 0; y < frame->height; y++)
        av_read_image_line2(luma->data[0] + (ptrdiff_t)y * luma->linesize[0], planes,
                            frame->linesize, layout, 0, y, 0, frame->width, 0, sizeof(uint16_t));
    return luma;
}

/* The source pixel under the centre of pixel `at`. */
static int64_t nearest(int64_t at, int64_t from_size, int64_t to_size)
{
    return from_size == to_size ? at : (2 * at + 1) * from_size / (2 * to_size);
}

/* A blend of two depths would be a surface that isn't there, so luma is never interpolated. */
static void write_luma(const AVFrame *luma, const struct picture_spec *spec,
                       struct placement placed, uint8_t *out)
{
    if (spec->fit == FIT_PAD)
        memset(out, 0, picture_pixel_bytes(spec));
    int64_t right = min64(spec->width, placed.left + placed.width);
    int64_t bottom = min64(spec->height, placed.top + placed.height);
    for (int64_t y = max64(placed.top, 0); y < bottom; y++) {
        int64_t from_y = nearest(y - placed.top, luma->height, placed.height);
        const void *start = luma->data[0] + from_y * luma->linesize[0];
        const uint16_t *row = start;
        for (int64_t x = max64(placed.left, 0); x < right; x++)
            store_le(out + (y * spec->width + x) * (int64_t)sizeof *row,
                     row[nearest(x - placed.left, luma->width, placed.width)], sizeof *row);
    }
}

bool converter_pixels(struct converter *converter, const AVFrame *frame,
                      const struct orientation *orientation, const struct picture_spec *spec,
                      uint8_t *out, struct error *err)
{
    assert(spec->width > 0 && spec->height > 0);
    if (spec->pixels == PIXELS_LUMA)
        frame = take_luma(converter, frame, err);
    if (!frame)
        return false;
    frame = make_upright(converter, frame, orientation, spec, err);
    if (!frame)
        return false;
    frame = make_cropped(converter, frame, spec, err);
    if (!frame)
        return false;
    struct placement placed;
    if (!picture_place(spec, frame->width, frame->height, &placed, err))
        return false;
    if (spec->pixels != PIXELS_LUMA)
        return write_picture(converter, frame, spec, placed, out, err);
    write_luma(frame, spec, placed, out);
    return true;
}

bool converter_file(struct converter *converter, const AVFrame *frame,
                    const struct orientation *orientation, const struct picture_spec *spec,
                    struct buffer *out, struct error *err)
{
    uint8_t *pixels = av_malloc(picture_pixel_bytes(spec));
    if (!pixels)
        return error_memory(err);
    bool ok = converter_pixels(converter, frame, orientation, spec, pixels, err);
    if (ok)
        ok = picture_put_file(spec, pixels, out, err);
    av_free(pixels);
    return ok;
}
