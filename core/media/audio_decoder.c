#include "core/media/audio_decoder.h"

#include "core/media/libav.h"

enum { MOST_FRAME_SAMPLES = 1 << 24 }; /* of all channels together */

struct audio_decoder {
    const struct audio_row *row;
    AVCodecContext *context;
    AVPacket *packet;
    AVFrame *frame;
    bool (*take)(struct audio_decoder *decoder, struct error *err); /* is given each frame */

    const struct audio_packet *sent; /* until it has given a frame */
    struct audio_window *window;
    int rate;     /* of the latest frame, or 0 */
    int64_t next; /* where that frame ends, at its rate */
    struct audio_traits *traits;
};

static bool open_decoder(struct audio_decoder *decoder, struct error *err)
{
    const AVCodecParameters *parameters = decoder->row->codec;
    const AVCodec *codec = avcodec_find_decoder(parameters->codec_id);
    if (!codec)
        return error_set(err, EREFUSED, "this FFmpeg has no decoder for its audio, which is %s",
                         avcodec_get_name(parameters->codec_id));
    decoder->context = codec_context_new(codec, parameters, err);
    if (!decoder->context)
        return false;
    decoder->packet = av_packet_alloc();
    decoder->frame = av_frame_alloc();
    if (!decoder->packet || !decoder->frame)
        return error_memory(err);
    decoder->context->thread_count = 1;
    decoder->context->max_samples = MOST_FRAME_SAMPLES;
    /* The edit hides the priming. A decoder would take it off wherever it starts. */
    decoder->context->flags2 |= AV_CODEC_FLAG2_SKIP_MANUAL;
    int status = avcodec_open2(decoder->context, NULL, NULL);
    if (status < 0)
        return error_from_av(err, status, "cannot set up a decoder for its audio");
    return true;
}

static void close_decoder(struct audio_decoder *decoder)
{
    avcodec_free_context(&decoder->context);
    av_packet_free(&decoder->packet);
    av_frame_free(&decoder->frame);
}

static bool check_format(int rate, int channels, struct error *err)
{
    if (rate < LOWEST_RATE || rate > HIGHEST_RATE || channels < 1 || channels > MOST_CHANNELS)
        return error_set(err, EREFUSED,
                         "its audio has %d channels at %d Hz, not 1 to %d at %d to %d Hz", channels,
                         rate, MOST_CHANNELS, LOWEST_RATE, HIGHEST_RATE);
    return true;
}

/* NULL drains the decoder. */
static int send_packet(struct audio_decoder *decoder, const struct audio_packet *packet)
{
    decoder->sent = packet;
    if (!packet)
        return avcodec_send_packet(decoder->context, NULL);
    av_packet_unref(decoder->packet);
    int status = av_new_packet(decoder->packet, (int)packet->size);
    if (status < 0)
        return status;
    memcpy(decoder->packet->data, decoder->row->bytes + packet->at, (size_t)packet->size);
    return avcodec_send_packet(decoder->context, decoder->packet);
}

/* A stream that was cut out of another starts with packets that depend on lost ones. */
static bool may_fail(const struct audio_decoder *decoder, const struct audio_packet *packet)
{
    const struct audio_row *row = decoder->row;
    return !packet || packet->number < row->needed.start || packet->number >= row->needed.end ||
           (decoder->rate == 0 && row->packets[0].number == 0);
}

static bool decode_packet(struct audio_decoder *decoder, const struct audio_packet *packet,
                          struct error *err)
{
    const AVFrame *frame = decoder->frame;
    int status = send_packet(decoder, packet);
    while (status >= 0) {
        status = avcodec_receive_frame(decoder->context, decoder->frame);
        if (status < 0)
            break;
        if (!check_format(frame->sample_rate, frame->ch_layout.nb_channels, err))
            return false;
        if (!decoder->take(decoder, err))
            return false;
    }
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF)
        return true;
    if (status != AVERROR(ENOMEM) && may_fail(decoder, packet))
        return true;
    error_from_av(err, status, "cannot decode it");
    return error_wrap(err, "audio packet %lld", packet ? (long long)packet->number : -1);
}

static bool decode_row(struct request *req, struct audio_decoder *decoder)
{
    const struct audio_row *row = decoder->row;
    struct patience patience = request_patience(req);
    for (size_t i = 0; i < row->count; i++) {
        if (row->packets[i].size == 0)
            continue;
        if (!decode_packet(decoder, &row->packets[i], &req->error))
            return false;
        request_credit(req, patience, clock_now());
        if (request_is_cancelled(req))
            return request_check(req);
    }
    return decode_packet(decoder, NULL, &req->error);
}

/* The samples that each packet is likely to have, if this frame is one's first; else 0. */
static int64_t steady_length(enum AVCodecID codec, const AVFrame *frame)
{
    enum { OPUS_UNIT = 120 };
    switch (codec) {
    case AV_CODEC_ID_AAC:
    case AV_CODEC_ID_AAC_LATM:
    case AV_CODEC_ID_AC3:
    case AV_CODEC_ID_EAC3:
    case AV_CODEC_ID_DTS:
    case AV_CODEC_ID_MP2:
    case AV_CODEC_ID_MP3:
    case AV_CODEC_ID_WMAV1:
    case AV_CODEC_ID_WMAV2:
        return frame->nb_samples;
    case AV_CODEC_ID_OPUS:
        /* In its speech mode the decoder holds a few samples back. */
        return divide_up(frame->nb_samples, OPUS_UNIT) * OPUS_UNIT;
    default:
        return 0;
    }
}

/* Where the first frame of the packet that was sent starts. Counting packets of one length undoes
 * the rounding of their times, and gives what decoding from the very first would. */
static int64_t start_of_packet(const struct audio_decoder *decoder)
{
    const AVFrame *frame = decoder->frame;
    int64_t stated = rescale(decoder->sent->time, frame->sample_rate, decoder->row->timescale);
    int64_t jitter = rescale(AUDIO_JITTER, frame->sample_rate, SECONDS(1));
    if (decoder->rate == frame->sample_rate && llabs(stated - decoder->next) <= jitter)
        return decoder->next;
    int64_t length = steady_length(decoder->context->codec_id, frame);
    int64_t counted = rescale(decoder->sent->number, length, 1);
    return length && llabs(stated - counted) <= jitter ? counted : stated;
}

static bool place_frame(struct audio_decoder *decoder, struct error *err)
{
    const struct audio_row *row = decoder->row;
    const AVFrame *frame = decoder->frame;
    int rate = frame->sample_rate;
    /* Vorbis takes a packet's length from the one before, so the first has no true one. */
    if (decoder->context->codec_id == AV_CODEC_ID_VORBIS && decoder->sent == row->packets)
        return true;
    if (!decoder->sent && decoder->rate != rate)
        return true;
    int64_t start = decoder->sent ? start_of_packet(decoder) : decoder->next;
    decoder->sent = NULL;
    decoder->rate = rate;
    decoder->next = start + frame->nb_samples;

    struct range audible = {rescale(row->audible.start, rate, row->timescale),
                            rescale(row->audible.end, rate, row->timescale)};
    struct range heard = range_overlap((struct range){start, decoder->next}, audible);
    if (heard.start >= heard.end)
        return true;
    struct range part = {heard.start - start, heard.end - start};
    return audio_window_put(decoder->window, frame, part, heard.start - audible.start, err);
}

bool audio_decode(struct request *req, const struct audio_row *row, struct audio_window *window)
{
    struct audio_decoder decoder = {.row = row, .take = place_frame, .window = window};
    bool ok = open_decoder(&decoder, &req->error);
    if (ok)
        ok = decode_row(req, &decoder);
    if (ok)
        ok = audio_window_flush(window, &req->error);
    close_decoder(&decoder);
    return ok;
}

/* At a low rate, or by another profile, AAC may double its rate and its channels unannounced. */
static bool is_plain_aac(const AVCodecParameters *codec)
{
    enum { LOW_COMPLEXITY = 2, INDEX_OF_32_KHZ = 5, WITHOUT_SBR = 0x56e500 };
    struct cursor config = cursor_of(codec->extradata, (size_t)codec->extradata_size);
    uint64_t head = cursor_peek_be(config, 0, 2);
    uint64_t profile = head >> 11, rate_index = head >> 7 & 15, channels = head >> 3 & 15;
    return profile == LOW_COMPLEXITY && channels != 0 &&
           (rate_index <= INDEX_OF_32_KHZ || cursor_peek_be(config, 2, 3) == WITHOUT_SBR);
}

static bool is_pcm(enum AVCodecID codec)
{
    return codec >= AV_CODEC_ID_PCM_S16LE && codec < AV_CODEC_ID_ADPCM_IMA_QT;
}

bool audio_is_described(const AVCodecParameters *codec)
{
    if (codec->sample_rate <= 0 || codec->ch_layout.nb_channels <= 0)
        return false;
    switch (codec->codec_id) {
    case AV_CODEC_ID_AAC:
        return is_plain_aac(codec);
    case AV_CODEC_ID_AC3:
    case AV_CODEC_ID_ALAC:
    case AV_CODEC_ID_FLAC:
    case AV_CODEC_ID_OPUS:
    case AV_CODEC_ID_VORBIS:
        return true;
    default:
        return av_get_exact_bits_per_sample(codec->codec_id) > 0;
    }
}

static int64_t preroll_of(const AVCodecParameters *codec)
{
    if (is_pcm(codec->codec_id))
        return 0;
    switch (codec->codec_id) {
    case AV_CODEC_ID_ALAC:
    case AV_CODEC_ID_FLAC:
        return 0;
    case AV_CODEC_ID_AAC:
        /* The headers of SBR come about twice a second. */
        return is_plain_aac(codec) ? MILLISECONDS(50) : SECONDS(1);
    case AV_CODEC_ID_AC3:
    case AV_CODEC_ID_VORBIS:
        return MILLISECONDS(50);
    case AV_CODEC_ID_ADPCM_CT:
    case AV_CODEC_ID_ADPCM_IMA_OKI:
    case AV_CODEC_ID_ADPCM_YAMAHA:
    case AV_CODEC_ID_ADPCM_ZORK:
        /* No packet restates their predictor, so only decoding from the start is right. */
        return SECONDS(1000000);
    default:
        return MILLISECONDS(500);
    }
}

static enum sample_type depth_of(const AVCodecContext *context)
{
    switch (av_get_packed_sample_fmt(context->sample_fmt)) {
    case AV_SAMPLE_FMT_S32:
    case AV_SAMPLE_FMT_S64:
        return context->bits_per_raw_sample > 0 && context->bits_per_raw_sample <= 24 ? SAMPLE_S24
                                                                                      : SAMPLE_S32;
    case AV_SAMPLE_FMT_FLT:
    case AV_SAMPLE_FMT_DBL:
        return context->codec_descriptor->props & AV_CODEC_PROP_LOSSLESS ? SAMPLE_FLOAT
                                                                         : SAMPLE_S16;
    default:
        return SAMPLE_S16;
    }
}

static struct audio_format format_of(const AVCodecContext *context, int rate,
                                     const AVChannelLayout *layout)
{
    return (struct audio_format){.type = depth_of(context),
                                 .rate = rate,
                                 .channels = layout->nb_channels,
                                 .speakers =
                                     layout->order == AV_CHANNEL_ORDER_NATIVE ? layout->u.mask : 0};
}

static bool note_format(struct audio_decoder *decoder, struct error *err)
{
    (void)err;
    const AVFrame *frame = decoder->frame;
    decoder->traits->format = format_of(decoder->context, frame->sample_rate, &frame->ch_layout);
    return true;
}

bool audio_traits_of(struct request *req, const struct audio_row *row, struct audio_traits *out)
{
    enum AVCodecID codec = row->codec->codec_id;
    *out = (struct audio_traits){.preroll = preroll_of(row->codec),
                                 .plain = is_pcm(codec) && av_get_exact_bits_per_sample(codec) > 0};
    struct audio_decoder decoder = {.row = row, .take = note_format, .traits = out};
    bool ok = open_decoder(&decoder, &req->error);
    if (ok) {
        const AVCodecContext *context = decoder.context;
        out->format = format_of(context, context->sample_rate, &context->ch_layout);
        ok = decode_row(req, &decoder);
    }
    close_decoder(&decoder);
    if (!ok)
        return false;
    return check_format(out->format.rate, out->format.channels, &req->error);
}
