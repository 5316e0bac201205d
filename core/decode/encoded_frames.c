/* Frames are decoded a batch at a time, so that no decoder is held while the encoder works. */
#include "core/decode/encoded_frames.h"

#include "core/decode/decode.h"
#include "core/media/scaler.h"

#include <assert.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <stdlib.h>

enum { BATCH_BYTES = 4 << 20, BATCH_FRAMES = 32, PLANES = 3 };

struct encoded_frames {
    struct decoder_pool *pool;
    struct video *video;
    const struct choice *choice;
    struct picture_spec spec;
    bool square;

    int64_t next, most; /* of the choice; in a batch */
    struct range batch; /* of the choice */
    uint8_t *pixels;
    AVFrame *frame;
};

struct encoded_frames *encoded_frames_new(struct decoder_pool *pool, struct video *video,
                                          const struct choice *choice,
                                          const struct picture_spec *spec, bool square,
                                          struct error *err)
{
    struct encoded_frames *frames = allocate(1, sizeof *frames, err);
    if (!frames)
        return NULL;
    *frames = (struct encoded_frames){
        .pool = pool, .video = video, .choice = choice, .spec = *spec, .square = square};
    frames->spec.pixels = PIXELS_PLANES;
    frames->spec.planes =
        (struct picture_planes){.format = AV_PIX_FMT_YUV420P, .range = AVCOL_RANGE_MPEG};
    int64_t size = picture_pixel_bytes(&frames->spec);
    frames->most = clamp64(BATCH_BYTES / size, 1, BATCH_FRAMES);
    frames->pixels = allocate((size_t)frames->most, (size_t)size, err);
    frames->frame = av_frame_alloc();
    if (!frames->pixels || !frames->frame) {
        error_memory(err);
        goto fail;
    }
    if (!frame_reserve(frames->frame, AV_PIX_FMT_YUV420P, FFALIGN(spec->width, 2),
                       FFALIGN(spec->height, 2), err))
        goto fail;
    return frames;

fail:
    encoded_frames_free(frames);
    return NULL;
}

void encoded_frames_free(struct encoded_frames *frames)
{
    if (!frames)
        return;
    av_frame_free(&frames->frame);
    free(frames->pixels);
    free(frames);
}

static AVRational aspect_of(const struct encoded_frames *frames, const struct decoded *first)
{
    AVRational stored = first->frame->sample_aspect_ratio;
    if (frames->square || stored.num <= 0 || stored.num == stored.den)
        return (AVRational){1, 1};
    return first->orientation->transpose ? av_inv_q(stored) : stored;
}

static void take_tags(struct encoded_frames *frames, const struct decoded *first)
{
    const AVFrame *from = first->frame;
    AVFrame *to = frames->frame;
    bool rgb =
        av_pix_fmt_desc_get(from->format)->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL);
    to->colorspace = rgb ? AVCOL_SPC_SMPTE170M : from->colorspace;
    to->color_range = AVCOL_RANGE_MPEG;
    to->color_primaries = from->color_primaries;
    to->color_trc = from->color_trc;
    to->sample_aspect_ratio = aspect_of(frames, first);
}

static bool take_frame(void *context, const struct decoded *decoded, struct error *err)
{
    struct encoded_frames *frames = context;
    if (frames->batch.start == 0 && decoded->index == 0)
        take_tags(frames, decoded);
    uint8_t *out = frames->pixels + (int64_t)decoded->index * picture_pixel_bytes(&frames->spec);
    return converter_pixels(decoded->converter, decoded->frame, decoded->orientation, &frames->spec,
                            out, err);
}

static bool decode_batch(struct request *req, struct encoded_frames *frames)
{
    const struct choice *choice = frames->choice;
    int64_t count = min64(frames->most, choice->count - frames->next);
    frames->batch = (struct range){frames->next, frames->next + count};
    struct video_frame wanted[BATCH_FRAMES];
    for (int64_t i = 0; i < count; i++)
        wanted[i] = (struct video_frame){frames->video,
                                         choice_frame(choice, frames->video, frames->next + i)};
    struct frame_list list = {.frames = wanted,
                              .count = (size_t)count,
                              .array_end = choice_is_consecutive(choice) ? choice->span.end : 0};
    return decode_each(req, frames->pool, &list, &(struct frame_sink){take_frame, frames});
}

static void unpack(const uint8_t *pixels, int width, int height, AVFrame *to)
{
    for (int plane = 0; plane < PLANES; plane++) {
        int columns = plane ? to->width / 2 : width, rows = plane ? to->height / 2 : height;
        av_image_copy_plane(to->data[plane], to->linesize[plane], pixels, columns, columns, rows);
        pixels += (ptrdiff_t)columns * rows;
    }
    ptrdiff_t stride = to->linesize[0];
    for (int y = 0; width < to->width && y < height; y++)
        to->data[0][y * stride + width] = to->data[0][y * stride + width - 1];
    if (height < to->height)
        memcpy(to->data[0] + height * stride, to->data[0] + (height - 1) * stride,
               (size_t)to->width);
}

const AVFrame *encoded_frames_next(struct request *req, struct encoded_frames *frames)
{
    assert(frames->next < frames->choice->count);
    if (frames->next == frames->batch.end) {
        if (!decode_batch(req, frames))
            return NULL;
    }
    int64_t at = (frames->next - frames->batch.start) * picture_pixel_bytes(&frames->spec);
    unpack(frames->pixels + at, frames->spec.width, frames->spec.height, frames->frame);
    frames->next++;
    return frames->frame;
}
