/* Pictures as users get them: their size, pixels and orientation, and the bytes of `.png` and
 * `.jpg` files. Thread-safe. */
#pragma once

#include "core/base/buffer.h"

enum { PICTURE_LARGEST_SIDE = 8192 }; /* of a size that a name asks for */

enum picture_format { PICTURE_NPY, PICTURE_PNG, PICTURE_JPG, PICTURE_Y4M };

enum picture_pixels {
    PIXELS_RGB24,  /* as `ffmpeg -pix_fmt rgb24` gives */
    PIXELS_RGB48,  /* as `ffmpeg -pix_fmt rgb48le` gives; not for JPEG */
    PIXELS_LUMA,   /* the first plane's stored values, unscaled, in 16 bits; not for JPEG */
    PIXELS_PLANES, /* YUV or grey, one plane after the other; for Y4M and encoders */
};

/* How a picture comes to a size of another shape. */
enum picture_fit {
    FIT_STRETCH,
    FIT_COVER, /* scaled until it covers the size, then cut around its centre */
    FIT_PAD,   /* scaled until it fits, then centred on black */
};

struct rectangle {
    int width, height, left, top;
};

struct ratio {
    int numerator, denominator;
};

/* What a Y4M's header says besides the size. The first three are libavutil's numbers. */
struct picture_planes {
    int format; /* planar and little-endian */
    int range, chroma_location;
    struct ratio rate, aspect; /* frames a second; a pixel's shape, or zeros if it is unknown */
};

/* It has no padding, so its bytes can be compared or hashed. */
struct picture_spec {
    enum picture_format format;
    enum picture_pixels pixels;
    int width, height; /* of the result, upright; 0 until picture_resolve if the name has none */
    enum picture_fit fit;
    struct rectangle crop;        /* of the upright picture, before any scaling; all zeros: none */
    struct picture_planes planes; /* for PIXELS_PLANES */
};

/* The shape of the result's pixels, if those of an upright picture of that size have `aspect`. */
struct ratio picture_aspect(const struct picture_spec *spec, int width, int height,
                            struct ratio aspect);

/* Whether the result's size is the same for every video. picture_resolve then takes 0 by 0. */
bool picture_is_sized(const struct picture_spec *spec);
/* Fills in the sides that are 0, for upright pictures of that size. ENOENT if the crop leaves the
 * picture, or a side would pass its limit. */
bool picture_resolve(struct picture_spec *spec, int width, int height, struct error *err);

/* Where a picture of that size, already cropped, goes in the result of a resolved spec. */
struct placement {
    int width, height; /* it is scaled to these */
    int left, top;     /* of its corner in the result; negative if it is cut */
};
/* ENOENT if it would have to be scaled past all measure. */
bool picture_place(const struct picture_spec *spec, int width, int height, struct placement *out,
                   struct error *err);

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
/* The size of a `.png` file. */
int64_t picture_file_size(const struct picture_spec *spec);

enum { NPY_HEADER_SIZE = 128 };

/* Appends the `.png` or `.jpg`. The pixels come row after row, little-endian. */
bool picture_put_file(const struct picture_spec *spec, const uint8_t *pixels, struct buffer *out,
                      struct error *err);
