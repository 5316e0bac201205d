#include "core/media/stills.h"

#include "core/base/pool.h"
#include "core/base/text.h"
#include "core/io/read.h"
#include "core/media/converter.h"
#include "core/media/decoder.h"
#include "core/media/scaler.h"

#include <assert.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_IN_FLIGHT = 8, ROW_OVERREAD = 256 };
#define LARGEST_FILE GIB(1)

/* The images in flight are consecutive, so their number picks the slot. */
struct stills_slot {
    struct converter *converter;
    AVFrame *frame;
    int depth;
};

struct stills_series {
    const struct stills *stills;
    const char *name;
    struct source *const *images;
    struct encoder *encoder;
    int width, height;
    int threads;
    struct stills_slot slots[MOST_IN_FLIGHT];
};

static struct encoder *new_encoder(const struct stills *stills, struct error *err)
{
    struct encoder_setup setup = {.encoding = stills->encoding,
                                  .time_base = av_inv_q(stills->frame_rate),
                                  .frame_rate = stills->frame_rate,
                                  .descriptor = stills->descriptor};
    return encoder_new(&setup, err);
}

bool stills_is_image_name(const char *name)
{
    static const char *const extensions[] = {".png",  ".jpg",  ".jpeg", ".bmp", ".tif",
                                             ".tiff", ".webp", ".ppm",  ".pgm"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (text_ends_with_nocase(name, extensions[i]))
            return true;
    return false;
}

static enum AVCodecID codec_of(struct cursor file)
{
    static const struct {
        enum AVCodecID codec;
        const char *magic;
        size_t at, size;
    } marks[] = {
        {AV_CODEC_ID_PNG, "\x89PNG", 0, 4}, {AV_CODEC_ID_MJPEG, "\xff\xd8\xff", 0, 3},
        {AV_CODEC_ID_BMP, "BM", 0, 2},      {AV_CODEC_ID_TIFF, "II*\0", 0, 4},
        {AV_CODEC_ID_TIFF, "MM\0*", 0, 4},  {AV_CODEC_ID_WEBP, "WEBP", 8, 4},
        {AV_CODEC_ID_PPM, "P6", 0, 2},      {AV_CODEC_ID_PPM, "P3", 0, 2},
        {AV_CODEC_ID_PGM, "P5", 0, 2},      {AV_CODEC_ID_PGM, "P2", 0, 2},
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (cursor_starts_with(cursor_at(file, marks[i].at), marks[i].magic, marks[i].size))
            return marks[i].codec;
    return AV_CODEC_ID_NONE;
}

static bool read_file(struct request *req, struct source *image, struct buffer *out)
{
    if (!request_check(req))
        return false;
    if (!source_open(req, image, SOURCE_HEAD))
        return false;
    int64_t size = image->version.size;
    if (size == 0)
        return error_set(&req->error, EDAMAGED, "the file is empty");
    if (size > LARGEST_FILE)
        return error_set(&req->error, EREFUSED, "at %s it is too large an image",
                         text_of_size(size).text);
    uint8_t *to = buffer_extend(out, (size_t)size);
    if (!to)
        return error_memory(&req->error);
    return region_read_range(req, region_of(image), &hint_direct, (struct range){0, size}, to);
}

/* Every image goes by way of RGB, so that a folder may mix grey, palettes, JPEG and PNG. */
static bool convert_image(struct stills_slot *slot, const AVFrame *decoded, struct error *err)
{
    const AVFrameSideData *matrix = av_frame_get_side_data(decoded, AV_FRAME_DATA_DISPLAYMATRIX);
    struct orientation orientation;
    if (!orientation_of(matrix ? (const int32_t *)matrix->data : NULL, &orientation, err))
        return false;
    struct picture_spec spec = {.pixels = PIXELS_RGB24,
                                .width = orientation.transpose ? decoded->height : decoded->width,
                                .height = orientation.transpose ? decoded->width : decoded->height};
    AVFrame *frame = slot->frame;
    av_frame_unref(frame);
    frame->buf[0] = av_buffer_allocz((size_t)picture_pixel_bytes(&spec) + ROW_OVERREAD);
    if (!frame->buf[0])
        return error_memory(err);
    frame->format = AV_PIX_FMT_RGB24;
    frame->width = spec.width;
    frame->height = spec.height;
    frame->data[0] = frame->buf[0]->data;
    frame->linesize[0] = 3 * spec.width;
    slot->depth = av_pix_fmt_desc_get(decoded->format)->comp[0].depth;
    return converter_pixels(slot->converter, decoded, &orientation, &spec, frame->data[0], err);
}

static struct decoder *new_decoder(struct cursor file, struct error *err)
{
    enum AVCodecID id = codec_of(file);
    if (id == AV_CODEC_ID_NONE) {
        error_format(err, EDAMAGED, "it is no PNG, JPEG, BMP, TIFF, WebP, PPM or PGM image");
        return NULL;
    }
    AVCodecParameters *codec = avcodec_parameters_alloc();
    if (!codec) {
        error_memory(err);
        return NULL;
    }
    codec->codec_type = AVMEDIA_TYPE_VIDEO;
    codec->codec_id = id;
    struct decoder *decoder = decoder_new(codec, 0, err);
    avcodec_parameters_free(&codec);
    return decoder;
}

static bool decode_image(struct decoder *decoder, struct cursor file, struct stills_slot *slot,
                         struct error *err)
{
    if (!decoder_send(decoder, file, &(struct packet_parts){0}, 0, true, err))
        return false;
    struct decoder_output out;
    if (!decoder_receive(decoder, &out, err))
        return false;
    if (!out.frame || out.damaged)
        return error_set(err, EDAMAGED, "the image is damaged");
    return convert_image(slot, out.frame, err);
}

static bool load_image(struct request *req, void *context, int64_t item)
{
    struct stills_series *series = context;
    struct source *image = series->images[item];
    struct stills_slot *slot = &series->slots[item % series->threads];
    struct buffer file = {0};
    struct decoder *decoder = NULL;
    bool ok = false;
    if (!read_file(req, image, &file))
        goto done;
    decoder = new_decoder(buffer_cursor(&file), &req->error);
    if (!decoder)
        goto done;
    ok = decode_image(decoder, buffer_cursor(&file), slot, &req->error);
done:
    decoder_free(decoder);
    buffer_free(&file);
    if (!ok)
        return error_wrap(&req->error, "%s", image->name);
    return true;
}

static bool encode_image(struct request *req, void *context, int64_t item)
{
    struct stills_series *series = context;
    const struct source *image = series->images[item];
    const struct stills_slot *slot = &series->slots[item % series->threads];
    const AVFrame *frame = slot->frame;
    if (item == 0) {
        series->width = frame->width;
        series->height = frame->height;
    }
    if (frame->width != series->width || frame->height != series->height)
        return error_set(&req->error, EREFUSED, "%s: its size is %dx%d, but that of %s is %dx%d",
                         image->name, frame->width, frame->height,
                         text_base_name(series->images[0]->name), series->width, series->height);
    if (slot->depth > 8)
        log_warning(&image->io->log, "%s: it has images of %d bits, of which the video keeps 8",
                    series->name, slot->depth);
    series->stills->progress(series->stills->context, image->version.size);
    if (!encoder_put(req, series->encoder, frame, item, 1))
        return error_wrap(&req->error, "%s", series->name);
    return true;
}

static bool set_up(struct stills_series *series, struct error *err)
{
    for (struct stills_slot *slot = series->slots; slot < series->slots + series->threads; slot++) {
        slot->converter = converter_new(err);
        if (!slot->converter)
            return false;
        slot->frame = av_frame_alloc();
        if (!slot->frame)
            return error_memory(err);
    }
    series->encoder = new_encoder(series->stills, err);
    return series->encoder != NULL;
}

static bool encode_series(struct request *req, struct stills_series *series, int64_t count)
{
    if (!set_up(series, &req->error))
        return error_wrap(&req->error, "%s", series->name);
    struct parallel_loop loop = {.count = count,
                                 .threads = series->threads,
                                 .context = series,
                                 .work = load_image,
                                 .finish = encode_image};
    if (!parallel_run(req, &loop))
        return false;
    if (!encoder_finish(req, series->encoder))
        return error_wrap(&req->error, "%s", series->name);
    return true;
}

bool stills_encode_images(struct request *req, const struct stills *stills, const char *name,
                          struct source *const *images, int64_t count)
{
    assert(count > 0);
    int threads = images[0]->remote ? MOST_IN_FLIGHT : FFMIN(processor_count(), MOST_IN_FLIGHT);
    struct stills_series series = {
        .stills = stills, .name = name, .images = images, .threads = threads};
    bool ok = encode_series(req, &series, count);
    encoder_free(series.encoder);
    for (int i = 0; i < threads; i++) {
        converter_free(series.slots[i].converter);
        av_frame_free(&series.slots[i].frame);
    }
    return ok;
}

enum AVPixelFormat stills_raw_format_named(const char *name)
{
    enum AVPixelFormat format = av_get_pix_fmt(name);
    const AVPixFmtDescriptor *facts = av_pix_fmt_desc_get(format);
    bool usable = facts && !(facts->flags & AV_PIX_FMT_FLAG_PAL) && sws_isSupportedInput(format);
    return usable ? format : AV_PIX_FMT_NONE;
}

/* Reads less than `size` only at the end of the input. */
static bool read_fully(struct request *req, int input, uint8_t *out, int size, int *got)
{
    for (*got = 0; *got < size;) {
        if (!request_poll(req, input, POLLIN))
            return false;
        ssize_t result = read(input, out + *got, (size_t)(size - *got));
        if (result == 0)
            break;
        if (result < 0 && errno != EAGAIN && errno != EINTR)
            return error_errno(&req->error, errno);
        *got += (int)max64(result, 0);
    }
    return true;
}

/* Gives the frame planes of its own, as the encoder may still hold the last ones. */
static bool unpack(const uint8_t *bytes, const struct raw_layout *layout, AVFrame *frame,
                   struct error *err)
{
    av_frame_unref(frame);
    if (!frame_reserve(frame, layout->format, layout->width, layout->height, err))
        return false;
    uint8_t *planes[4];
    int strides[4];
    av_image_fill_arrays(planes, strides, bytes, layout->format, layout->width, layout->height, 1);
    av_image_copy(frame->data, frame->linesize, (const uint8_t **)planes, strides, layout->format,
                  layout->width, layout->height);
    return true;
}

static bool check_end(const struct raw_layout *layout, int64_t frames, int got, int size,
                      struct error *err)
{
    if (got)
        return error_set(err, EDAMAGED,
                         "frame %lld is partial: it has %d bytes, and %dx%d %s takes %d; check "
                         "--size and --pix-fmt",
                         (long long)frames, got, layout->width, layout->height,
                         av_get_pix_fmt_name(layout->format), size);
    if (frames == 0)
        return error_set(err, EDAMAGED, "it is empty: no frames came");
    return true;
}

struct raw_input {
    const struct raw_layout *layout;
    int descriptor;
    int frame_size;
    uint8_t *bytes; /* of one frame */
    AVFrame *frame;
};

static bool encode_raw_frames(struct request *req, const struct stills *stills,
                              const struct raw_input *input, struct encoder *encoder)
{
    int64_t frames = 0;
    int got;
    for (;; frames++) {
        if (!read_fully(req, input->descriptor, input->bytes, input->frame_size, &got))
            return false;
        if (got < input->frame_size)
            break;
        if (!unpack(input->bytes, input->layout, input->frame, &req->error))
            return false;
        if (!encoder_put(req, encoder, input->frame, frames, 1))
            return false;
        stills->progress(stills->context, input->frame_size);
    }
    if (!check_end(input->layout, frames, got, input->frame_size, &req->error))
        return false;
    return encoder_finish(req, encoder);
}

bool stills_encode_raw(struct request *req, const struct stills *stills, int input,
                       const struct raw_layout *layout)
{
    int size = av_image_get_buffer_size(layout->format, layout->width, layout->height, 1);
    if (size <= 0)
        return error_set(&req->error, EREFUSED, "%dx%d is too large", layout->width,
                         layout->height);
    struct encoder *encoder = new_encoder(stills, &req->error);
    if (!encoder)
        return false;
    struct raw_input raw = {.layout = layout, .descriptor = input, .frame_size = size};
    raw.bytes = malloc((size_t)size);
    raw.frame = av_frame_alloc();
    bool ok;
    if (raw.bytes && raw.frame)
        ok = encode_raw_frames(req, stills, &raw, encoder);
    else
        ok = error_memory(&req->error);
    encoder_free(encoder);
    av_frame_free(&raw.frame);
    free(raw.bytes);
    return ok;
}
