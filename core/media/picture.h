/* Decoded frames as the files that users read: `.npy`, `.png` and `.jpg`. */
#pragma once

#include "core/base/buffer.h"

struct AVFrame;

enum { PICTURE_LARGEST_SIDE = 8192 }; /* of a size that a name asks for */

enum picture_format { PICTURE_NPY, PICTURE_PNG, PICTURE_JPG };

enum picture_pixels {
    PIXELS_RGB24, /* as `ffmpeg -pix_fmt rgb24` gives */
    PIXELS_RGB48, /* as `ffmpeg -pix_fmt rgb48le` gives; not for JPEG */
    PIXELS_LUMA,  /* the first plane's stored values, unscaled, in 16 bits; not for JPEG */
};

struct picture_spec {
    enum picture_format format;
    enum picture_pixels pixels;
    int width, height; /* of the result, upright */
};

/* How a display matrix turns a frame upright: first transpose, then flip. */
struct orientation {
    bool transpose, flip_horizontal, flip_vertical;
    int rotation; /* clockwise degrees, 0 to 359, for people */
};

/* `matrix` is libavutil's display matrix, or NULL. Fails for a turn that is no quarter turn, and
 * then still sets `rotation`. */
bool orientation_of(const int32_t *matrix, struct orientation *out, struct error *err);

/* The bytes of one frame's pixels, without a header. */
int64_t picture_pixel_bytes(const struct picture_spec *spec);
/* The size of a `.npy` or `.png` file. */
int64_t picture_file_size(const struct picture_spec *spec);

enum { NPY_HEADER_SIZE = 128, NPY_ONE_FRAME = -1 };
/* For `frames` frames, or for one without that axis. */
void npy_header(const struct picture_spec *spec, int64_t frames, uint8_t out[NPY_HEADER_SIZE]);

/* Keeps scalers and scratch memory from one frame to the next. For one thread at a time. */
struct converter *converter_new(struct error *err);
void converter_free(struct converter *converter);

/* Writes picture_pixel_bytes() bytes, row after row, little-endian. */
bool converter_pixels(struct converter *converter, const struct AVFrame *frame,
                      const struct orientation *orientation, const struct picture_spec *spec,
                      uint8_t *out, struct error *err);
/* Appends the whole file. */
bool converter_file(struct converter *converter, const struct AVFrame *frame,
                    const struct orientation *orientation, const struct picture_spec *spec,
                    struct buffer *out, struct error *err);

/* Appends the file for pixels that are laid out as converter_pixels() writes them. */
bool picture_put_file(const struct picture_spec *spec, const uint8_t *pixels, struct buffer *out,
                      struct error *err);
