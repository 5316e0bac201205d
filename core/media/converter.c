/* ffmpeg rotates a frame first and converts it afterwards, and subsampled chroma makes that order
 * matter. */
#include "core/media/converter.h"

#include "core/media/rotate.h"
#include "core/media/scaler.h"

#include <assert.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <stdlib.h>

enum { VECTOR_PIXELS = 16, VECTOR_ALIGNMENT = 16 };

struct converter {
    struct scaler before_rotation, after_rotation;
    AVFrame *rotatable, *upright, *padded;
    AVFrame *borrowed; /* points at the caller's memory */
};

struct converter *converter_new(struct error *err)
{
    struct converter *converter = allocate(1, sizeof *converter, err);
    if (!converter)
        return NULL;
    converter->rotatable = av_frame_alloc();
    converter->upright = av_frame_alloc();
    converter->padded = av_frame_alloc();
    converter->borrowed = av_frame_alloc();
    if (converter->rotatable && converter->upright && converter->padded && converter->borrowed)
        return converter;
    converter_free(converter);
    error_memory(err);
    return NULL;
}

void converter_free(struct converter *converter)
{
    if (!converter)
        return;
    scaler_free(&converter->before_rotation);
    scaler_free(&converter->after_rotation);
    av_frame_free(&converter->rotatable);
    av_frame_free(&converter->upright);
    av_frame_free(&converter->padded);
    av_frame_free(&converter->borrowed);
    free(converter);
}

static int rgb_format(const struct picture_spec *spec)
{
    return spec->pixels == PIXELS_RGB48 ? AV_PIX_FMT_RGB48LE : AV_PIX_FMT_RGB24;
}

static const AVFrame *make_rotatable(struct converter *converter, const AVFrame *frame,
                                     const struct orientation *orientation,
                                     const struct picture_spec *spec, struct error *err)
{
    if (rotate_is_possible(frame->format, orientation))
        return frame;
    bool scaled = spec->width != (orientation->transpose ? frame->height : frame->width) ||
                  spec->height != (orientation->transpose ? frame->width : frame->height);
    int format = scaled ? rotate_best_format(frame->format, orientation) : rgb_format(spec);
    if (!frame_reserve(converter->rotatable, format, frame->width, frame->height, err))
        return NULL;
    if (!scaler_run(&converter->before_rotation, frame, converter->rotatable, err))
        return NULL;
    return converter->rotatable;
}

static const AVFrame *make_upright(struct converter *converter, const AVFrame *frame,
                                   const struct orientation *orientation,
                                   const struct picture_spec *spec, struct error *err)
{
    if (!rotate_is_needed(orientation))
        return frame;
    frame = make_rotatable(converter, frame, orientation, spec, err);
    if (!frame)
        return NULL;
    if (!rotate_frame(frame, orientation, converter->upright, err))
        return NULL;
    return converter->upright;
}

static bool write_rgb(struct converter *converter, const AVFrame *frame,
                      const struct picture_spec *spec, uint8_t *out, struct error *err)
{
    int format = rgb_format(spec);
    int row = (int)(picture_pixel_bytes(spec) / spec->height);
    if (spec->width % VECTOR_PIXELS == 0 && (uintptr_t)out % VECTOR_ALIGNMENT == 0) {
        AVFrame *target = converter->borrowed;
        target->format = format;
        target->width = spec->width;
        target->height = spec->height;
        target->data[0] = out;
        target->linesize[0] = row;
        return scaler_run(&converter->after_rotation, frame, target, err);
    }
    AVFrame *padded = converter->padded;
    if (!frame_reserve(padded, format, spec->width, spec->height, err))
        return false;
    if (!scaler_run(&converter->after_rotation, frame, padded, err))
        return false;
    av_image_copy_plane(out, row, padded->data[0], padded->linesize[0], row, spec->height);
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
static void write_luma(const AVFrame *luma, const struct picture_spec *spec, uint8_t *out)
{
    for (int y = 0; y < spec->height; y++) {
        const void *start =
            luma->data[0] + nearest(y, luma->height, spec->height) * luma->linesize[0];
        const uint16_t *row = start;
        for (int x = 0; x < spec->width; x++) {
            store_le(out, row[nearest(x, luma->width, spec->width)], sizeof *row);
            out += sizeof *row;
        }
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
    if (spec->pixels != PIXELS_LUMA)
        return write_rgb(converter, frame, spec, out, err);
    write_luma(frame, spec, out);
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
