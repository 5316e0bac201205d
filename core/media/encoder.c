/* The codec sees frames numbered from 0, and their times are put back into its packets. */
#include "core/media/encoder.h"

#include "core/media/encoder_choice.h"
#include "core/media/encoder_input.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { PYRAMID_DEPTH = 2, PACKETS_KEPT_MAPPED = 64 };

struct encoder {
    struct encoder_setup setup;
    AVCodecContext *context;
    AVFrame *frame;
    AVPacket *packet;
    struct scaler scaler;
    struct muxer muxer;
    int64_t *times; /* of the frames, in units of 1 over the time base's denominator */
    size_t capacity;
    int64_t frames, packets, last_duration;
    int delay; /* how far packets may be reordered */
};

struct encoder *encoder_new(const struct encoder_setup *setup, struct error *err)
{
    struct encoder *encoder = allocate(1, sizeof *encoder, err);
    if (!encoder)
        return NULL;
    enum AVCodecID codec = setup->encoding.codec;
    *encoder = (struct encoder){*setup, .frame = av_frame_alloc(), .packet = av_packet_alloc()};
    encoder->setup.in_order |=
        setup->encoding.gop <= 2 || (codec != AV_CODEC_ID_H264 && codec != AV_CODEC_ID_HEVC);
    encoder->delay = encoder->setup.in_order ? 0 : PYRAMID_DEPTH;
    if (encoder->frame && encoder->packet)
        return encoder;
    encoder_free(encoder);
    error_memory(err);
    return NULL;
}

void encoder_free(struct encoder *encoder)
{
    if (!encoder)
        return;
    muxer_close(&encoder->muxer);
    /* SVT-AV1 complains, or waits, unless it was told of the end. */
    if (encoder->context && encoder->frames && avcodec_send_frame(encoder->context, NULL) >= 0)
        while (avcodec_receive_packet(encoder->context, encoder->packet) >= 0)
            continue;
    avcodec_free_context(&encoder->context);
    av_frame_free(&encoder->frame);
    av_packet_free(&encoder->packet);
    scaler_free(&encoder->scaler);
    free(encoder->times);
    free(encoder);
}

static bool copy_side_data(AVStream *to, const AVStream *from, enum AVPacketSideDataType type)
{
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
    const AVCodecParameters *codec = from->codecpar;
    const AVPacketSideData *side =
        av_packet_side_data_get(codec->coded_side_data, codec->nb_coded_side_data, type);
    const uint8_t *data = side ? side->data : NULL;
    size_t size = side ? side->size : 0;
    side = data ? av_packet_side_data_new(&to->codecpar->coded_side_data,
                                          &to->codecpar->nb_coded_side_data, type, size, 0)
                : NULL;
    uint8_t *copy = side ? side->data : NULL;
#else
    size_t size = 0;
    const uint8_t *data = av_stream_get_side_data(from, type, &size);
    uint8_t *copy = data ? av_stream_new_side_data(to, type, size) : NULL;
#endif
    if (copy)
        memcpy(copy, data, size);
    return copy || !data;
}

static bool describe(const struct encoder *encoder, AVStream *stream)
{
    static const enum AVPacketSideDataType kept[] = {
        AV_PKT_DATA_DISPLAYMATRIX, AV_PKT_DATA_MASTERING_DISPLAY_METADATA,
        AV_PKT_DATA_CONTENT_LIGHT_LEVEL, AV_PKT_DATA_ICC_PROFILE};
    const AVStream *like = encoder->setup.like;
    if (!stream || avcodec_parameters_from_context(stream->codecpar, encoder->context) < 0)
        return false;
    stream->time_base = encoder->setup.time_base;
    stream->avg_frame_rate = encoder->setup.frame_rate;
    if (like)
        stream->sample_aspect_ratio = like->sample_aspect_ratio;
    for (size_t i = 0; like && i < COUNT_OF(kept); i++)
        if (!copy_side_data(stream, like, kept[i]))
            return false;
    return true;
}

static bool open_file(struct encoder *encoder, struct error *err)
{
    const AVStream *audio = encoder->setup.audio;
    AVFormatContext *holder = avformat_alloc_context();
    AVStream *stream = holder ? avformat_new_stream(holder, NULL) : NULL;
    bool ok = (describe(encoder, stream) || error_memory(err)) &&
              muxer_open(&encoder->muxer, encoder->setup.descriptor, stream, audio, err);
    avformat_free_context(holder);
    if (ok && audio && !encoder->muxer.audio)
        return error_set(err, EREFUSED, "an MP4 of %s cannot hold its audio, which is %s",
                         avcodec_get_name(encoder->context->codec_id),
                         avcodec_get_name(audio->codecpar->codec_id));
    return ok;
}

static bool pass_on(struct request *req, struct encoder *encoder)
{
    AVPacket *packet = encoder->packet;
    const int64_t *times = encoder->times;
    int64_t number = encoder->packets++, frame = packet->pts, late = number - encoder->delay;
    bool key = packet->flags & AV_PKT_FLAG_KEY;
    if (number >= encoder->frames || frame < max64(late, 0) || frame >= encoder->frames ||
        key != (number % encoder->setup.encoding.gop == 0) || (key && frame != number))
        return error_set(&req->error, EIO, "%s broke the pattern of GOPs at frame %lld",
                         encoder->context->codec->name, (long long)number);
    int64_t first_duration = encoder->frames > 1 ? times[1] - times[0] : encoder->last_duration;
    int64_t end = times[encoder->frames - 1] + encoder->last_duration;
    packet->pts = times[frame];
    packet->dts = late < 0 ? times[0] + late * first_duration : times[late];
    /* The file keeps only the last sample's duration, which stands for the last frame shown. */
    packet->duration = min64(encoder->last_duration, end - packet->pts);
    if (encoder->setup.take)
        return encoder->setup.take(req, encoder->setup.context, encoder->context, packet);
    return muxer_write(&encoder->muxer, encoder->muxer.video, packet, &req->error);
}

static bool encode(struct request *req, struct encoder *encoder, const AVFrame *frame)
{
    int status = avcodec_send_frame(encoder->context, frame);
    while (status >= 0 && (status = avcodec_receive_packet(encoder->context, encoder->packet)) >= 0)
        if (!pass_on(req, encoder))
            return false;
    return status == AVERROR(EAGAIN) || status == AVERROR_EOF ||
           error_from_av(&req->error, status, "cannot encode");
}

static bool note_time(struct encoder *encoder, int64_t pts, int64_t duration, struct error *err)
{
    int64_t tick = encoder->setup.time_base.num, time = rescale(pts, tick, 1);
    int64_t gap = encoder->frames ? time - encoder->times[encoder->frames - 1] : 1;
    if (gap <= 0 || gap >= INT32_MAX / (PYRAMID_DEPTH + 1))
        return error_set(err, EREFUSED,
                         "its time runs backwards, or pauses longer than MP4 can say");
    if (!array_reserve(&encoder->times, &encoder->capacity, (size_t)encoder->frames, sizeof time,
                       err))
        return false;
    encoder->times[encoder->frames++] = time;
    encoder->last_duration = duration > 0 ? min64(rescale(duration, tick, 1), INT32_MAX - 1) : gap;
    return true;
}

bool encoder_put(struct request *req, struct encoder *encoder, const AVFrame *frame, int64_t pts,
                 int64_t duration)
{
    if (!encoder->context &&
        (!(encoder->context = encoder_choose(&encoder->setup, frame, &req->error)) ||
         (!encoder->setup.take && !open_file(encoder, &req->error))))
        return false;
    AVFrame *input = encoder->frame;
    av_frame_unref(input);
    if (!encoder_input_convert(&encoder->scaler, encoder->context, frame, input, &req->error))
        return false;
    input->pts = encoder->frames;
    return note_time(encoder, pts, duration, &req->error) && encode(req, encoder, input);
}

bool encoder_put_audio(struct encoder *encoder, AVPacket *packet, struct error *err)
{
    return muxer_write(&encoder->muxer, encoder->muxer.audio, packet, err);
}

/* Every packet must be shown, at its frame's time. */
static bool check_times(struct request *req, struct encoder *encoder, void *bytes, size_t size)
{
    struct demux *demux = demux_open_memory(req, cursor_of(bytes, size), 0);
    const AVPacket *packet = encoder->packet;
    int64_t count = 0, frame;
    bool ok = demux != NULL, ended;
    while (ok && (ok = demux_read(req, demux, encoder->packet, &ended)) && !ended) {
        if (packet->stream_index != demux->video->index || (packet->flags & AV_PKT_FLAG_DISCARD))
            continue;
        FIND_FIRST(frame, 0, encoder->frames, encoder->times[at] >= packet->pts);
        if (frame == encoder->frames || encoder->times[frame] != packet->pts)
            break;
        if (++count % PACKETS_KEPT_MAPPED == 0)
            madvise(bytes, size, MADV_DONTNEED);
    }
    demux_free(demux);
    return ok && (count == encoder->frames ||
                  error_set(&req->error, EIO, "only %lld of its %lld frames kept their times",
                            (long long)count, (long long)encoder->frames));
}

static bool check_file(struct request *req, struct encoder *encoder)
{
    struct stat status;
    int file = encoder->setup.descriptor;
    void *bytes = fstat(file, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, file, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return error_errno(&req->error, errno);
    bool ok = check_times(req, encoder, bytes, (size_t)status.st_size);
    munmap(bytes, (size_t)status.st_size);
    return ok;
}

bool encoder_finish(struct request *req, struct encoder *encoder)
{
    if (encoder->frames == 0)
        return error_set(&req->error, EDAMAGED, "it has no frame");
    if (!encode(req, encoder, NULL))
        return false;
    if (encoder->packets != encoder->frames)
        return error_set(&req->error, EIO, "the encoder dropped frames");
    return encoder->setup.take ||
           (muxer_finish(&encoder->muxer, &req->error) &&
            (check_file(req, encoder) || error_wrap(&req->error, "checking the encoded video")));
}
