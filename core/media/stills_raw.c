#include "core/media/stills.h"

#include "core/media/scaler.h"

#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum AVPixelFormat stills_raw_format_named(const char *name)
{
    enum AVPixelFormat format = av_get_pix_fmt(name);
    const AVPixFmtDescriptor *facts = av_pix_fmt_desc_get(format);
    bool usable = facts && !(facts->flags & AV_PIX_FMT_FLAG_PAL) && sws_isSupportedInput(format);
    return usable ? format : AV_PIX_FMT_NONE;
}

/* Reads less than `size` only at the end of the input. A silent pipe doesn't delay a stop. */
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
    return frames > 0 || error_set(err, EDAMAGED, "it is empty: no frames came");
}

bool stills_encode_raw(struct request *req, const struct stills *stills, int input,
                       const struct raw_layout *layout)
{
    int size = av_image_get_buffer_size(layout->format, layout->width, layout->height, 1);
    if (size <= 0)
        return error_set(&req->error, EREFUSED, "%dx%d is too large", layout->width,
                         layout->height);
    uint8_t *bytes = allocate((size_t)size, 1, &req->error);
    AVFrame *frame = av_frame_alloc();
    struct encoder *encoder = bytes && frame ? stills_encoder(stills, &req->error) : NULL;
    bool ok = bytes && frame ? encoder != NULL : error_memory(&req->error);
    int64_t frames = 0;
    int got = 0;
    while (ok && (ok = read_fully(req, input, bytes, size, &got)) && got == size) {
        ok = unpack(bytes, layout, frame, &req->error) &&
             encoder_put(req, encoder, frame, frames++, 1);
        stills->progress(stills->context, size);
    }
    ok = ok && check_end(layout, frames, got, size, &req->error) && encoder_finish(req, encoder);
    encoder_free(encoder);
    av_frame_free(&frame);
    free(bytes);
    return ok;
}
