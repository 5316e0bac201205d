/* Every image goes by way of RGB, so that a folder may mix grey, palettes, JPEG and PNG. */
#include "core/media/stills.h"

#include "core/base/text.h"
#include "core/media/decoder.h"
#include "core/media/picture.h"

#include <libavutil/pixdesc.h>
#include <stdlib.h>

enum { MOST_IN_FLIGHT = 8, ROW_OVERREAD = 256 };
#define LARGEST_FILE GIB(1)

/* The images in flight are consecutive, so their number picks the slot. */
struct slot {
    struct converter *converter;
    AVFrame *frame;
    int depth;
};

struct series {
    const struct stills *stills;
    const char *name;
    struct source *const *images;
    struct encoder *encoder;
    int width, height;
    int threads;
    struct slot slots[MOST_IN_FLIGHT];
};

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
    if (!request_check(req) || !source_open(req, image, SOURCE_HEAD))
        return false;
    int64_t size = image->version.size;
    if (size == 0)
        return error_set(&req->error, EDAMAGED, "the file is empty");
    if (size > LARGEST_FILE)
        return error_set(&req->error, EREFUSED, "at %s it is too large an image",
                         text_of_size(size).text);
    uint8_t *to = buffer_extend(out, (size_t)size);
    return to ? source_read(req, image, (struct range){0, size}, to) : error_memory(&req->error);
}

static bool paint(struct slot *slot, const AVFrame *decoded, struct error *err)
{
    const AVFrameSideData *matrix = av_frame_get_side_data(decoded, AV_FRAME_DATA_DISPLAYMATRIX);
    struct orientation turn;
    if (!orientation_of(matrix ? (const int32_t *)matrix->data : NULL, &turn, err))
        return false;
    struct picture_spec spec = {PICTURE_NPY, PIXELS_RGB24,
                                turn.transpose ? decoded->height : decoded->width,
                                turn.transpose ? decoded->width : decoded->height};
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
    return converter_pixels(slot->converter, decoded, &turn, &spec, frame->data[0], err);
}

static bool decode(struct slot *slot, struct buffer *file, struct error *err)
{
    AVCodecParameters *codec = avcodec_parameters_alloc();
    if (!codec)
        return error_memory(err);
    codec->codec_type = AVMEDIA_TYPE_VIDEO;
    codec->codec_id = codec_of(buffer_cursor(file));
    bool ok = codec->codec_id != AV_CODEC_ID_NONE ||
              error_set(err, EDAMAGED, "it is no PNG, JPEG, BMP, TIFF, WebP, PPM or PGM image");
    struct decoder *decoder = ok ? decoder_new(codec, 0, err) : NULL;
    struct decoder_output out;
    ok = decoder && decoder_send(decoder, file, 0, true, err) &&
         decoder_receive(decoder, &out, err) &&
         ((out.frame && !out.damaged) || error_set(err, EDAMAGED, "the image is damaged")) &&
         paint(slot, out.frame, err);
    decoder_free(decoder);
    avcodec_parameters_free(&codec);
    return ok;
}

static bool load_image(struct request *req, void *context, int64_t item)
{
    struct series *series = context;
    struct source *image = series->images[item];
    struct buffer file = {0};
    bool ok = read_file(req, image, &file) &&
              decode(&series->slots[item % series->threads], &file, &req->error);
    buffer_free(&file);
    return ok || error_wrap(&req->error, "%s", image->name);
}

static bool encode_image(struct request *req, void *context, int64_t item)
{
    struct series *series = context;
    const struct source *image = series->images[item];
    const struct slot *slot = &series->slots[item % series->threads];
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
    return encoder_put(req, series->encoder, frame, item, 1) ||
           error_wrap(&req->error, "%s", series->name);
}

static bool set_up(struct series *series, struct error *err)
{
    for (struct slot *slot = series->slots; slot < series->slots + series->threads; slot++) {
        if (!(slot->converter = converter_new(err)))
            return false;
        if (!(slot->frame = av_frame_alloc()))
            return error_memory(err);
    }
    series->encoder = stills_encoder(series->stills, err);
    return series->encoder != NULL;
}

bool stills_encode_images(struct request *req, const struct stills *stills, const char *name,
                          struct source *const *images, int64_t count)
{
    int threads = images[0]->remote ? MOST_IN_FLIGHT : FFMIN(processor_count(), MOST_IN_FLIGHT);
    struct series series = {stills, name, images, .threads = threads};
    struct parallel_loop loop = {count, threads, &series, load_image, encode_image};
    bool ok = (set_up(&series, &req->error) || error_wrap(&req->error, "%s", name)) &&
              parallel_run(req, &loop) &&
              (encoder_finish(req, series.encoder) || error_wrap(&req->error, "%s", name));
    encoder_free(series.encoder);
    for (int i = 0; i < threads; i++) {
        if (series.slots[i].converter)
            converter_free(series.slots[i].converter);
        av_frame_free(&series.slots[i].frame);
    }
    return ok;
}
