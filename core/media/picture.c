#include "core/media/picture.h"

#include "core/base/numbers.h"
#include "core/media/jpeg.h"

#include <assert.h>
#include <libavutil/display.h>
#include <libavutil/imgutils.h>
#include <libdeflate.h>
#include <math.h>

static const struct pixel_layout {
    int channels, sample_size;
    uint8_t png_colour_type;
} layouts[] = {
    [PIXELS_RGB24] = {.channels = 3, .sample_size = 1, .png_colour_type = 2},
    [PIXELS_RGB48] = {.channels = 3, .sample_size = 2, .png_colour_type = 2},
    [PIXELS_LUMA] = {.channels = 1, .sample_size = 2, .png_colour_type = 0},
};

/* Of a picture that is scaled to cover a size, before it is cut. */
enum {
    LONGEST_COVER = 2 * PICTURE_LARGEST_SIDE,
    LARGEST_COVER = PICTURE_LARGEST_SIDE * PICTURE_LARGEST_SIDE,
};

static const uint8_t png_signature[] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
enum {
    CHUNK_OVERHEAD = 12, /* length, type and checksum */
    IHDR_SIZE = 13,
    ZLIB_OVERHEAD = 6,
    BLOCK_HEADER_SIZE = 5,
    BLOCK_SIZE = 65535,
};

bool orientation_of(const int32_t *matrix, struct orientation *out, struct error *err)
{
    *out = (struct orientation){0};
    if (!matrix)
        return true;
    double angle = av_display_rotation_get(matrix);
    if (isnan(angle))
        return true;
    out->rotation = (int)((360 - lround(angle)) % 360);
    if (out->rotation % 90 != 0)
        return error_set(err, EREFUSED, "it is rotated by %d degrees, which is no quarter turn",
                         out->rotation);
    out->transpose = out->rotation % 180 != 0;
    out->flip_horizontal = matrix[out->transpose ? 3 : 0] < 0;
    out->flip_vertical = matrix[out->transpose ? 1 : 4] < 0;
    return true;
}

bool picture_is_sized(const struct picture_spec *spec)
{
    return spec->crop.width > 0 || (spec->width > 0 && spec->height > 0);
}

/* ffmpeg's crop rounds a half to the even number, and its pad rounds down. */
static int centred(int64_t side, int64_t in)
{
    int64_t spare = side - in;
    if (spare <= 0)
        return (int)(-spare / 2);
    return (int)-(spare / 2 + (spare % 4 == 3));
}

bool picture_place(const struct picture_spec *spec, int width, int height, struct placement *out,
                   struct error *err)
{
    *out = (struct placement){.width = spec->width, .height = spec->height};
    if (spec->fit == FIT_STRETCH)
        return true;
    int64_t (*pick)(int64_t, int64_t) = spec->fit == FIT_COVER ? max64 : min64;
    int64_t across = pick(max64(rescale(spec->height, width, height), 1), spec->width);
    int64_t down = pick(max64(rescale(spec->width, height, width), 1), spec->height);
    if (max64(across, down) > LONGEST_COVER || across * down > LARGEST_COVER)
        return error_set(err, ENOENT,
                         "@fit=cover would scale %dx%d to %lldx%lld: that is too large", width,
                         height, (long long)across, (long long)down);
    *out = (struct placement){(int)across, (int)down, centred(across, spec->width),
                              centred(down, spec->height)};
    return true;
}

static void take_crop(const struct picture_spec *spec, int *width, int *height)
{
    if (spec->crop.width == 0)
        return;
    *width = spec->crop.width;
    *height = spec->crop.height;
}

static bool keep_shape(struct picture_spec *spec, int width, int height, struct error *err)
{
    int *missing = spec->width == 0 ? &spec->width : &spec->height;
    int64_t side = spec->width == 0 ? rescale(spec->height, width, height)
                                    : rescale(spec->width, height, width);
    if (side > PICTURE_LARGEST_SIDE)
        return error_set(err, ENOENT, "the other side would be %lld pixels, and the limit is %d",
                         (long long)side, PICTURE_LARGEST_SIDE);
    *missing = (int)max64(side, 1);
    return true;
}

bool picture_resolve(struct picture_spec *spec, int width, int height, struct error *err)
{
    const struct rectangle *crop = &spec->crop;
    bool is_known = width > 0 && height > 0;
    if (!is_known && !picture_is_sized(spec))
        return error_set(err, EDAMAGED, "the video doesn't say how large its pictures are");
    if (is_known && (crop->left + crop->width > width || crop->top + crop->height > height))
        return error_set(err, ENOENT, "@crop=%dx%d+%d+%d leaves the picture, which is %dx%d",
                         crop->width, crop->height, crop->left, crop->top, width, height);
    take_crop(spec, &width, &height);
    if (spec->width == 0 && spec->height == 0) {
        spec->width = width;
        spec->height = height;
        return true;
    }
    if (spec->width == 0 || spec->height == 0)
        return keep_shape(spec, width, height, err);
    if (width <= 0 || height <= 0)
        return true;
    return picture_place(spec, width, height, &(struct placement){0}, err);
}

struct ratio picture_aspect(const struct picture_spec *spec, int width, int height,
                            struct ratio aspect)
{
    struct ratio shape = {0, 0};
    struct placement placed;
    struct error unknown;
    take_crop(spec, &width, &height);
    if (aspect.numerator <= 0 || aspect.denominator <= 0 || width <= 0 || height <= 0)
        return shape;
    if (!picture_place(spec, width, height, &placed, &unknown))
        return shape;
    av_reduce(&aspect.numerator, &aspect.denominator, aspect.numerator, aspect.denominator,
              UINT16_MAX);
    av_reduce(&shape.numerator, &shape.denominator,
              (int64_t)aspect.numerator * placed.height * width,
              (int64_t)aspect.denominator * placed.width * height, UINT16_MAX);
    return shape;
}

static int64_t row_bytes(const struct picture_spec *spec)
{
    const struct pixel_layout *layout = &layouts[spec->pixels];
    return (int64_t)spec->width * layout->channels * layout->sample_size;
}

int64_t picture_pixel_bytes(const struct picture_spec *spec)
{
    if (spec->pixels == PIXELS_PLANES)
        return av_image_get_buffer_size(spec->planes.format, spec->width, spec->height, 1);
    return row_bytes(spec) * spec->height;
}

/* Each row starts with the number of its filter. */
static int64_t png_filtered_bytes(const struct picture_spec *spec)
{
    return picture_pixel_bytes(spec) + spec->height;
}

int64_t picture_file_size(const struct picture_spec *spec)
{
    assert(spec->format == PICTURE_PNG);
    int64_t filtered = png_filtered_bytes(spec);
    return (int64_t)sizeof png_signature + INT64_C(3) * CHUNK_OVERHEAD + IHDR_SIZE + ZLIB_OVERHEAD +
           divide_up(filtered, BLOCK_SIZE) * BLOCK_HEADER_SIZE + filtered;
}

static size_t begin_chunk(struct buffer *out, const char *type)
{
    buffer_put_be(out, 0, 4);
    size_t start = out->size;
    buffer_put_text(out, type);
    return start;
}

static void end_chunk(struct buffer *out, size_t start)
{
    if (out->failed)
        return;
    buffer_patch_be(out, start - 4, out->size - start - 4, 4);
    buffer_put_be(out, libdeflate_crc32(0, out->data + start, out->size - start), 4);
}

/* A zlib stream of stored blocks, whose size is known beforehand. */
struct stored_stream {
    struct buffer *out;
    int64_t left, left_in_block;
    uint32_t checksum;
};

static void put_stored(struct stored_stream *stream, const uint8_t *data, int64_t size)
{
    stream->checksum = libdeflate_adler32(stream->checksum, data, size);
    while (size > 0) {
        if (stream->left_in_block == 0) {
            stream->left_in_block = min64(stream->left, BLOCK_SIZE);
            buffer_put_le(stream->out, stream->left <= BLOCK_SIZE, 1);
            buffer_put_le(stream->out, stream->left_in_block, 2);
            buffer_put_le(stream->out, BLOCK_SIZE - stream->left_in_block, 2);
        }
        int64_t part = min64(size, stream->left_in_block);
        buffer_put(stream->out, data, part);
        data += part;
        size -= part;
        stream->left -= part;
        stream->left_in_block -= part;
    }
}

static void put_stored_big_endian(struct stored_stream *stream, const uint8_t *data, int64_t size)
{
    uint8_t swapped[4096];
    for (int64_t done = 0; done < size; done += sizeof swapped) {
        int64_t part = min64(size - done, sizeof swapped);
        for (int64_t i = 0; i < part; i++)
            swapped[i] = data[done + (i ^ 1)];
        put_stored(stream, swapped, part);
    }
}

static void put_png(const struct picture_spec *spec, const uint8_t *pixels, struct buffer *out)
{
    const struct pixel_layout *layout = &layouts[spec->pixels];
    buffer_put(out, png_signature, sizeof png_signature);
    size_t chunk = begin_chunk(out, "IHDR");
    buffer_put_be(out, spec->width, 4);
    buffer_put_be(out, spec->height, 4);
    buffer_put(out, (uint8_t[]){8 * layout->sample_size, layout->png_colour_type, 0, 0, 0}, 5);
    end_chunk(out, chunk);

    chunk = begin_chunk(out, "IDAT");
    buffer_put(out, (uint8_t[]){0x78, 0x01}, 2);
    struct stored_stream stream = {.out = out, .left = png_filtered_bytes(spec), .checksum = 1};
    int64_t row = row_bytes(spec);
    for (int y = 0; y < spec->height; y++) {
        put_stored(&stream, (uint8_t[]){0}, 1);
        if (layout->sample_size == 2)
            put_stored_big_endian(&stream, pixels + y * row, row);
        else
            put_stored(&stream, pixels + y * row, row);
    }
    buffer_put_be(out, stream.checksum, 4);
    end_chunk(out, chunk);
    end_chunk(out, begin_chunk(out, "IEND"));
}

bool picture_put_file(const struct picture_spec *spec, const uint8_t *pixels, struct buffer *out,
                      struct error *err)
{
    if (spec->format == PICTURE_JPG) {
        assert(spec->pixels == PIXELS_RGB24);
        return jpeg_put(pixels, spec->width, spec->height, out, err);
    }
    /* One allocation of the final size, so that nothing is moved while the file grows. */
    size_t start = out->size;
    if (!buffer_extend(out, picture_file_size(spec)))
        return error_memory(err);
    out->size = start;
    put_png(spec, pixels, out);
    return buffer_check(out, err);
}
