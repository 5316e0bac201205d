/* The codec sees frames numbered from 0, and their times are put back into its packets. */
#include "core/media/encoder.h"

#include "core/media/scaler.h"

#include <assert.h>
#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { PYRAMID_DEPTH = 2, PACKETS_KEPT_MAPPED = 64 };
/* The bytes depend on the count of threads, so it is not the count of cores. */
enum { THREADS_FOR_BROWSERS = 3 };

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

enum chroma { GREY, CHROMA_420, CHROMA_422, CHROMA_444, CHROMAS };

/* For 8, 10 and 12 bits. */
static const enum AVPixelFormat planar_formats[][CHROMAS] = {
    {AV_PIX_FMT_GRAY8, AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUV422P, AV_PIX_FMT_YUV444P},
    {AV_PIX_FMT_GRAY10, AV_PIX_FMT_YUV420P10, AV_PIX_FMT_YUV422P10, AV_PIX_FMT_YUV444P10},
    {AV_PIX_FMT_GRAY12, AV_PIX_FMT_YUV420P12, AV_PIX_FMT_YUV422P12, AV_PIX_FMT_YUV444P12},
};

static bool is_rgb(const AVFrame *frame)
{
    return av_pix_fmt_desc_get(frame->format)->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL);
}

static bool is_grey(const AVFrame *frame)
{
    return !is_rgb(frame) && av_pix_fmt_desc_get(frame->format)->nb_components <= 2;
}

static bool has_full_range(const AVFrame *frame)
{
    return frame->color_range == AVCOL_RANGE_JPEG ||
           strncmp(av_get_pix_fmt_name(frame->format), "yuvj", 4) == 0 ||
           (is_grey(frame) && frame->color_range != AVCOL_RANGE_MPEG);
}

static bool codec_takes(const AVCodec *codec, enum AVPixelFormat format)
{
    const enum AVPixelFormat *taken = NULL;
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 13, 100)
    avcodec_get_supported_config(NULL, codec, AV_CODEC_CONFIG_PIX_FORMAT, 0, (const void **)&taken,
                                 NULL);
#else
    taken = codec->pix_fmts;
#endif
    while (taken && *taken != AV_PIX_FMT_NONE && *taken != format)
        taken++;
    return taken && *taken == format;
}

static enum chroma chroma_of(const AVCodec *codec, const AVFrame *frame, bool subsample_rgb)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    if (is_grey(frame))
        return GREY;
    bool rgb = is_rgb(frame);
    bool needs_even = rgb || codec->id == AV_CODEC_ID_H264 || codec->id == AV_CODEC_ID_HEVC;
    if (!(rgb ? subsample_rgb : layout->log2_chroma_w) || (needs_even && frame->width % 2))
        return CHROMA_444;
    if (!rgb && !layout->log2_chroma_h)
        return CHROMA_422;
    return needs_even && frame->height % 2 ? CHROMA_444 : CHROMA_420;
}

/* The format nearest to the frame's that loses neither depth nor chroma, or AV_PIX_FMT_NONE. RGB
 * may lose both: it gets up to 10 bits, and 4:2:0 with `subsample_rgb`. */
static enum AVPixelFormat input_format(const AVCodec *codec, const AVFrame *frame,
                                       bool subsample_rgb)
{
    int bits = av_pix_fmt_desc_get(frame->format)->comp[0].depth;
    size_t depth = bits <= 8 ? 0 : is_rgb(frame) ? 1 : (size_t)(bits - 7) / 2;
    for (int chroma = chroma_of(codec, frame, subsample_rgb);
         depth < COUNT_OF(planar_formats) && chroma < CHROMAS; chroma++)
        if (codec_takes(codec, planar_formats[depth][chroma]))
            return planar_formats[depth][chroma];
    return AV_PIX_FMT_NONE;
}

/* Sets the size, aspect ratio and colour tags that the frame has once it is converted. */
static void describe_input(const AVFrame *frame, AVCodecContext *context)
{
    context->width = frame->width;
    context->height = frame->height;
    context->sample_aspect_ratio = frame->sample_aspect_ratio;
    context->color_primaries = frame->color_primaries;
    context->color_trc = frame->color_trc;
    if (is_rgb(frame)) {
        context->colorspace = AVCOL_SPC_BT709;
        context->color_range = AVCOL_RANGE_MPEG;
        return;
    }
    if (frame->colorspace != AVCOL_SPC_RGB)
        context->colorspace = frame->colorspace;
    context->color_range = has_full_range(frame) ? AVCOL_RANGE_JPEG : frame->color_range;
    context->chroma_sample_location = frame->chroma_location;
}

static int set_up_scaler(struct SwsContext *scaler, const AVCodecContext *to, const AVFrame *from)
{
    bool from_full = has_full_range(from);
    bool to_full = to->color_range == AVCOL_RANGE_JPEG;
    const struct {
        const char *name;
        int value;
    } options[] = {
        {"srcw", to->width},
        {"srch", to->height},
        {"src_format", from->format},
        {"src_range", from_full},
        {"dstw", to->width},
        {"dsth", to->height},
        {"dst_format", to->pix_fmt},
        {"dst_range", to_full},
        {"sws_flags", SWS_BICUBIC | SWS_ACCURATE_RND},
    };
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(options) && status >= 0; i++)
        status = av_opt_set_int(scaler, options[i].name, options[i].value, 0);
    if (status >= 0)
        status = sws_init_context(scaler, NULL, NULL);
    if (status < 0)
        return status;
    const int *matrix = sws_getCoefficients(to->colorspace);
    bool has_matrix = !is_rgb(from) && !is_grey(from);
    sws_setColorspaceDetails(scaler, has_matrix ? sws_getCoefficients(from->colorspace) : matrix,
                             from_full, matrix, to_full, 0, 1 << 16, 1 << 16);
    return 0;
}

static int scale(struct scaler *scaler, const AVCodecContext *context, const AVFrame *from,
                 AVFrame *to)
{
    struct scaler_conversion wanted = {
        .from_format = from->format, .matrix = from->colorspace, .range = from->color_range};
    if (!scaler->context || memcmp(&wanted, &scaler->conversion, sizeof wanted) != 0) {
        scaler_free(scaler);
        scaler->conversion = wanted;
        scaler->context = sws_alloc_context();
        if (!scaler->context)
            return AVERROR(ENOMEM);
        int status = set_up_scaler(scaler->context, context, from);
        if (status < 0)
            return status;
    }
    return sws_scale(scaler->context, (const uint8_t *const *)from->data, from->linesize, 0,
                     from->height, to->data, to->linesize);
}

/* Makes the empty frame `to` show `from` as `context` describes it. */
static bool convert_input(struct scaler *scaler, const AVCodecContext *context, const AVFrame *from,
                          AVFrame *to, struct error *err)
{
    if (from->width != context->width || from->height != context->height)
        return error_set(err, EREFUSED, "its size, %dx%d, is not that of the first frame, %dx%d",
                         from->width, from->height, context->width, context->height);
    if (!frame_reserve(to, context->pix_fmt, from->width, from->height, err))
        return false;
    to->colorspace = context->colorspace;
    to->color_range = context->color_range;
    to->color_primaries = context->color_primaries;
    to->color_trc = context->color_trc;
    to->sample_aspect_ratio = context->sample_aspect_ratio;
    int status = scale(scaler, context, from, to);
    if (status < 0)
        return error_from_av(err, status, "cannot convert its pixels");
    return true;
}

/* A rate factor alone lets busy pictures fall below 40 dB, so the defaults cap the quantizer. */
static const struct encoder_choice {
    enum AVCodecID codec;
    const char *encoder;
    int crf, highest_quantizer;
    const char *options, *default_options;
    const char *browser_options; /* in place of both; NULL if it doesn't serve browsers */
    bool needs_plain_size;       /* even, and at least 64 a side */
    bool by_quantizer;           /* it has no rate factor */
} choices[] = {
    {.codec = AV_CODEC_ID_H264,
     .encoder = "libx264",
     .crf = 18,
     .highest_quantizer = 19,
     .options = "preset=fast forced-idr=1 x264-params=scenecut=0",
     .default_options = "tune=psnr",
     .browser_options =
         "preset=veryfast crf=18 x264-params=mbtree=0:rc-lookahead=0:sync-lookahead=0"},
    {.codec = AV_CODEC_ID_H264,
     .encoder = "libopenh264",
     .crf = 19,
     .options = "threads=1 slices=1",
     .default_options = "",
     .browser_options = "threads=1 slices=1 qmin=20 qmax=20",
     .by_quantizer = true},
    {.codec = AV_CODEC_ID_HEVC,
     .encoder = "libx265",
     .crf = 18,
     .highest_quantizer = 19,
     .options = "preset=fast forced-idr=1 x265-params=scenecut=0:open-gop=0:info=0:log-level=none",
     .default_options = "tune=psnr"},
    {.codec = AV_CODEC_ID_VP9,
     .encoder = "libvpx-vp9",
     .crf = 9,
     .options = "cpu-used=4 row-mt=1",
     .default_options = "",
     .browser_options = "crf=20 cpu-used=5 lag-in-frames=0"},
    {.codec = AV_CODEC_ID_AV1,
     .encoder = "libsvtav1",
     .crf = 9,
     .options = "preset=9 svtav1-params=scd=0:irefresh-type=2:enable-tf=0",
     .default_options = "",
     .browser_options = "crf=20 preset=10",
     .needs_plain_size = true},
    {.codec = AV_CODEC_ID_AV1,
     .encoder = "libaom-av1",
     .crf = 9,
     .options = "cpu-used=6 row-mt=1 arnr-strength=0",
     .default_options = "",
     .browser_options = "crf=20 cpu-used=8 usage=realtime lag-in-frames=0"},
};

enum AVCodecID encoder_codec_named(const char *name)
{
    static const struct {
        enum AVCodecID codec;
        const char *names;
    } aliases[] = {
        {AV_CODEC_ID_H264, "h264,h.264,avc,avc1,x264,libx264"},
        {AV_CODEC_ID_HEVC, "hevc,h265,h.265,hvc1,hev1,x265,libx265"},
        {AV_CODEC_ID_AV1, "av1,av01,svtav1,svt-av1,libsvtav1,aom,libaom,libaom-av1"},
        {AV_CODEC_ID_VP9, "vp9,vp09,vpx-vp9,libvpx-vp9"},
    };
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (!strchr(name, ',') && av_match_name(name, aliases[i].names))
            return aliases[i].codec;
    return AV_CODEC_ID_NONE;
}

int encoder_highest_crf(enum AVCodecID codec)
{
    if (codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC)
        return 51;
    return codec == AV_CODEC_ID_AV1 || codec == AV_CODEC_ID_VP9 ? 63 : 0;
}

static int set_quality(const struct encoder_choice *choice, int crf, AVCodecContext *context,
                       AVDictionary **options)
{
    if (choice->by_quantizer) {
        context->qmin = crf == DEFAULT_CRF ? choice->crf : crf;
        context->qmax = context->qmin;
        return 0;
    }
    if (crf != DEFAULT_CRF)
        return av_dict_set_int(options, "crf", crf, 0);
    /* x264 counts its limit from the finest quantizer, which depends on the depth. */
    int extra_bits = av_pix_fmt_desc_get(context->pix_fmt)->comp[0].depth - 8;
    if (choice->highest_quantizer)
        context->qmax =
            choice->highest_quantizer + (choice->codec == AV_CODEC_ID_H264 ? 6 * extra_bits : 0);
    int status = av_dict_parse_string(options, choice->default_options, "=", " ", 0);
    if (status < 0)
        return status;
    return av_dict_set_int(options, "crf", choice->crf, 0);
}

/* NULL if the choice is none for that setup. */
static const char *options_of(const struct encoder_choice *choice,
                              const struct encoder_setup *setup)
{
    if (setup->for_browsers)
        return choice->browser_options;
    return choice->codec == setup->encoding.codec ? choice->options : NULL;
}

static int open_codec(const struct encoder_choice *choice, const struct encoder_setup *setup,
                      AVCodecContext *context)
{
    /* Only rate control sees this, and not every encoder takes every rate. */
    double rate = setup->frame_rate.den ? av_q2d(setup->frame_rate) : 0;
    context->framerate = rate >= 1 && rate <= 240 ? av_d2q(rate, 65535) : (AVRational){30, 1};
    context->time_base = av_inv_q(context->framerate);
    context->gop_size = setup->encoding.gop;
    context->keyint_min = setup->encoding.gop;
    context->bit_rate = 0;
    context->thread_count = setup->for_browsers ? THREADS_FOR_BROWSERS : 0;
    context->flags |= AV_CODEC_FLAG_GLOBAL_HEADER | AV_CODEC_FLAG_CLOSED_GOP;
    if (setup->in_order)
        context->max_b_frames = 0;
    AVDictionary *options = NULL;
    int status = av_dict_parse_string(&options, options_of(choice, setup), "=", " ", 0);
    if (status >= 0 && !setup->for_browsers)
        status = set_quality(choice, setup->encoding.crf, context, &options);
    if (status >= 0)
        status = avcodec_open2(context, NULL, &options);
    av_dict_free(&options);
    return status;
}

/* To SVT-AV1's wrapper, a rate factor of 0 means none, and a GOP of 1 gives no keyframes. */
static bool suits(const struct encoder_choice *choice, const struct encoding *encoding,
                  const AVFrame *frame)
{
    return !choice->needs_plain_size ||
           (encoding->crf != 0 && encoding->gop > 1 && frame->width % 2 == 0 &&
            frame->height % 2 == 0 && min64(frame->width, frame->height) >= 64);
}

static AVCodecContext *try_choice(const struct encoder_choice *choice, const AVCodec *codec,
                                  const struct encoder_setup *setup, const AVFrame *frame,
                                  struct error *err)
{
    const char *pixels = av_get_pix_fmt_name(frame->format);
    enum AVPixelFormat format = input_format(codec, frame, !setup->like);
    if (format == AV_PIX_FMT_NONE) {
        error_format(err, EREFUSED, "%s cannot keep the depth and chroma of %s",
                     avcodec_get_name(choice->codec), pixels);
        return NULL;
    }
    AVCodecContext *context = codec_context_new(codec, NULL, err);
    if (!context)
        return NULL;
    context->pix_fmt = format;
    describe_input(frame, context);
    int status = open_codec(choice, setup, context);
    if (status >= 0)
        return context;
    avcodec_free_context(&context);
    error_format(err, status == AVERROR(ENOMEM) ? ENOMEM : EREFUSED,
                 "%s cannot encode %dx%d %s: %s", choice->encoder, frame->width, frame->height,
                 pixels, av_err2str(status));
    return NULL;
}

/* The first of FFmpeg's encoders for the codec that opens for frames like this one. */
static AVCodecContext *choose_encoder(const struct encoder_setup *setup, const AVFrame *frame,
                                      struct error *err)
{
    const char *name =
        setup->for_browsers ? "h264, vp9 or av1" : avcodec_get_name(setup->encoding.codec);
    int highest_crf = encoder_highest_crf(setup->encoding.codec);
    if (setup->encoding.crf > highest_crf) {
        error_format(err, EINVAL, "%s takes a --crf of at most %d", name, highest_crf);
        return NULL;
    }
    error_format(err, EREFUSED, "this FFmpeg has no encoder for %s at %dx%d", name, frame->width,
                 frame->height);
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        const struct encoder_choice *choice = &choices[i];
        const AVCodec *codec = avcodec_find_encoder_by_name(choice->encoder);
        if (!options_of(choice, setup) || !codec || !suits(choice, &setup->encoding, frame))
            continue;
        AVCodecContext *context = try_choice(choice, codec, setup, frame, err);
        if (context)
            return context;
    }
    return NULL;
}

struct encoder *encoder_new(const struct encoder_setup *setup, struct error *err)
{
    assert(setup->encoding.gop >= 1);
    struct encoder *encoder = allocate(1, sizeof *encoder, err);
    if (!encoder)
        return NULL;
    enum AVCodecID codec = setup->encoding.codec;
    encoder->setup = *setup;
    encoder->frame = av_frame_alloc();
    encoder->packet = av_packet_alloc();
    encoder->setup.in_order |= setup->for_browsers || setup->encoding.gop <= 2 ||
                               (codec != AV_CODEC_ID_H264 && codec != AV_CODEC_ID_HEVC);
    encoder->delay = encoder->setup.in_order ? 0 : PYRAMID_DEPTH;
    if (encoder->frame && encoder->packet)
        return encoder;
    encoder_free(encoder);
    error_memory(err);
    return NULL;
}

/* SVT-AV1 complains, or waits, unless it was told of the end. */
static void discard_rest(struct encoder *encoder)
{
    if (!encoder->context || encoder->frames == 0)
        return;
    int status = avcodec_send_frame(encoder->context, NULL);
    while (status >= 0)
        status = avcodec_receive_packet(encoder->context, encoder->packet);
}

void encoder_free(struct encoder *encoder)
{
    if (!encoder)
        return;
    muxer_close(&encoder->muxer);
    discard_rest(encoder);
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
    if (!side)
        return true;
    AVPacketSideData *copy = av_packet_side_data_new(
        &to->codecpar->coded_side_data, &to->codecpar->nb_coded_side_data, type, side->size, 0);
    if (!copy)
        return false;
    memcpy(copy->data, side->data, side->size);
#else
    size_t size = 0;
    const uint8_t *data = av_stream_get_side_data(from, type, &size);
    if (!data)
        return true;
    uint8_t *copy = av_stream_new_side_data(to, type, size);
    if (!copy)
        return false;
    memcpy(copy, data, size);
#endif
    return true;
}

/* A stream in `holder` that describes the encoder's packets, or NULL for want of memory. */
static AVStream *describe_output(const struct encoder *encoder, AVFormatContext *holder)
{
    static const enum AVPacketSideDataType kept[] = {
        AV_PKT_DATA_DISPLAYMATRIX, AV_PKT_DATA_MASTERING_DISPLAY_METADATA,
        AV_PKT_DATA_CONTENT_LIGHT_LEVEL, AV_PKT_DATA_ICC_PROFILE};
    AVStream *stream = avformat_new_stream(holder, NULL);
    if (!stream)
        return NULL;
    if (avcodec_parameters_from_context(stream->codecpar, encoder->context) < 0)
        return NULL;
    stream->time_base = encoder->setup.time_base;
    stream->avg_frame_rate = encoder->setup.frame_rate;
    const AVStream *like = encoder->setup.like;
    if (!like)
        return stream;
    stream->sample_aspect_ratio = like->sample_aspect_ratio;
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (!copy_side_data(stream, like, kept[i]))
            return NULL;
    return stream;
}

static bool open_file(struct encoder *encoder, struct error *err)
{
    const AVStream *audio = encoder->setup.audio;
    AVFormatContext *holder = avformat_alloc_context();
    if (!holder)
        return error_memory(err);
    const AVStream *stream = describe_output(encoder, holder);
    if (!stream) {
        avformat_free_context(holder);
        return error_memory(err);
    }
    struct muxer *muxer = &encoder->muxer;
    int file = encoder->setup.descriptor;
    bool ok = encoder->setup.for_browsers ? muxer_open_moov_first(muxer, file, stream, audio, err)
                                          : muxer_open(muxer, file, stream, audio, err);
    avformat_free_context(holder);
    if (ok && audio && !encoder->muxer.audio)
        return error_set(err, EREFUSED, "an MP4 of %s cannot hold its audio, which is %s",
                         avcodec_get_name(encoder->context->codec_id),
                         avcodec_get_name(audio->codecpar->codec_id));
    return ok;
}

/* FFmpeg has no way to switch off OpenH264's search for changes of scene. */
static bool may_add_keyframes(const struct encoder *encoder)
{
    return encoder->setup.for_browsers || strcmp(encoder->context->codec->name, "libopenh264") == 0;
}

static bool pass_on(struct request *req, struct encoder *encoder)
{
    AVPacket *packet = encoder->packet;
    const int64_t *times = encoder->times;
    int64_t number = encoder->packets++;
    int64_t frame = packet->pts;
    int64_t late = number - encoder->delay;
    bool key = packet->flags & AV_PKT_FLAG_KEY;
    bool key_is_off =
        !may_add_keyframes(encoder) && key != (number % encoder->setup.encoding.gop == 0);
    if (number >= encoder->frames || frame < max64(late, 0) || frame >= encoder->frames ||
        key_is_off || (key && frame != number))
        return error_set(&req->error, EIO, "%s broke the pattern of GOPs at frame %lld",
                         encoder->context->codec->name, (long long)number);
    int64_t first_duration = encoder->frames > 1 ? times[1] - times[0] : encoder->last_duration;
    int64_t end = times[encoder->frames - 1] + encoder->last_duration;
    packet->pts = times[frame];
    packet->dts = late < 0 ? times[0] + late * first_duration : times[late];
    /* The file keeps only the last packet's duration, which stands for the last frame shown. */
    packet->duration = min64(encoder->last_duration, end - packet->pts);
    if (encoder->setup.take)
        return encoder->setup.take(req, encoder->setup.context, encoder->context, packet);
    return muxer_write(&encoder->muxer, encoder->muxer.video, packet, &req->error);
}

static bool encode(struct request *req, struct encoder *encoder, const AVFrame *frame)
{
    int status = avcodec_send_frame(encoder->context, frame);
    while (status >= 0) {
        status = avcodec_receive_packet(encoder->context, encoder->packet);
        if (status < 0)
            break;
        if (!pass_on(req, encoder))
            return false;
    }
    if (status != AVERROR(EAGAIN) && status != AVERROR_EOF)
        return error_from_av(&req->error, status, "cannot encode");
    return true;
}

static bool note_time(struct encoder *encoder, int64_t pts, int64_t duration, struct error *err)
{
    int64_t tick = encoder->setup.time_base.num;
    int64_t time = rescale(pts, tick, 1);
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

static bool start(struct encoder *encoder, const AVFrame *first, struct error *err)
{
    encoder->context = choose_encoder(&encoder->setup, first, err);
    if (!encoder->context)
        return false;
    if (encoder->setup.take)
        return true;
    return open_file(encoder, err);
}

bool encoder_put(struct request *req, struct encoder *encoder, const AVFrame *frame, int64_t pts,
                 int64_t duration)
{
    if (!encoder->context) {
        if (!start(encoder, frame, &req->error))
            return false;
    }
    AVFrame *input = encoder->frame;
    av_frame_unref(input);
    if (!convert_input(&encoder->scaler, encoder->context, frame, input, &req->error))
        return false;
    input->pts = encoder->frames;
    if (!note_time(encoder, pts, duration, &req->error))
        return false;
    return encode(req, encoder, input);
}

bool encoder_put_audio(struct encoder *encoder, AVPacket *packet, struct error *err)
{
    assert(encoder->muxer.audio);
    return muxer_write(&encoder->muxer, encoder->muxer.audio, packet, err);
}

static bool is_time_of_a_frame(const struct encoder *encoder, int64_t pts)
{
    int64_t frame;
    FIND_FIRST(frame, 0, encoder->frames, encoder->times[at] >= pts);
    return frame < encoder->frames && encoder->times[frame] == pts;
}

/* Every packet must be shown, at its frame's time. `bytes` is the mapped file that `demux` reads.
 */
static bool check_times(struct request *req, struct encoder *encoder, struct demux *demux,
                        void *bytes, size_t size)
{
    AVPacket *packet = encoder->packet;
    int64_t count = 0;
    for (;;) {
        bool ended;
        if (!demux_read(req, demux, packet, &ended))
            return false;
        if (ended)
            break;
        if (packet->stream_index != demux->video->index || (packet->flags & AV_PKT_FLAG_DISCARD))
            continue;
        if (!is_time_of_a_frame(encoder, packet->pts))
            break;
        count++;
        if (count % PACKETS_KEPT_MAPPED == 0)
            madvise(bytes, size, MADV_DONTNEED);
    }
    if (count != encoder->frames)
        return error_set(&req->error, EIO, "only %lld of its %lld frames kept their times",
                         (long long)count, (long long)encoder->frames);
    return true;
}

static bool check_file(struct request *req, struct encoder *encoder)
{
    struct stat status;
    int file = encoder->setup.descriptor;
    if (fstat(file, &status) != 0)
        return error_errno(&req->error, errno);
    size_t size = (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    if (bytes == MAP_FAILED)
        return error_errno(&req->error, errno);
    bool ok = false;
    struct demux *demux = demux_open_memory(req, cursor_of(bytes, size), 0);
    if (demux)
        ok = check_times(req, encoder, demux, bytes, size);
    demux_free(demux);
    munmap(bytes, size);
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
    if (encoder->setup.take)
        return true;
    if (!muxer_finish(&encoder->muxer, &req->error))
        return false;
    if (!check_file(req, encoder))
        return error_wrap(&req->error, "checking the encoded video");
    return true;
}
