#include "core/media/audio_encoder.h"

#include <assert.h>
#include <libavutil/opt.h>
#include <stdlib.h>

enum { BITS_A_SAMPLE = 2 }; /* of each channel: 192 kbit/s for stereo at 48 kHz */

struct audio_encoder {
    AVCodecContext *context;
    AVFormatContext *holder; /* of the stream */
    AVFrame *frame;
    AVPacket *packet;
    int64_t samples;
};

bool audio_encoder_takes_rate(int rate)
{
    static const int rates[] = {8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        if (rates[i] == rate)
            return true;
    return false;
}

bool audio_encoder_takes_channels(const struct audio_format *format)
{
    return format->channels <= 2 || format->speakers == AV_CH_LAYOUT_5POINT1 ||
           format->speakers == AV_CH_LAYOUT_5POINT1_BACK;
}

static int open_codec(struct audio_encoder *audio, const struct audio_format *format)
{
    AVCodecContext *context = audio->context;
    uint64_t speakers = format->channels == 1   ? AV_CH_LAYOUT_MONO
                        : format->channels == 2 ? AV_CH_LAYOUT_STEREO
                                                : AV_CH_LAYOUT_5POINT1_BACK;
    av_channel_layout_from_mask(&context->ch_layout, speakers);
    context->sample_fmt = AV_SAMPLE_FMT_FLTP;
    context->sample_rate = format->rate;
    context->time_base = (AVRational){1, format->rate};
    context->bit_rate = (int64_t)BITS_A_SAMPLE * format->rate * format->channels;
    context->flags |= AV_CODEC_FLAG_GLOBAL_HEADER | AV_CODEC_FLAG_BITEXACT;
    int status = av_opt_set(context->priv_data, "aac_coder", "fast", 0);
    if (status >= 0)
        status = avcodec_open2(context, NULL, NULL);
    if (status < 0)
        return status;
    AVStream *stream = avformat_new_stream(audio->holder, NULL);
    if (!stream)
        return AVERROR(ENOMEM);
    return avcodec_parameters_from_context(stream->codecpar, context);
}

static bool set_up(struct audio_encoder *audio, const struct audio_format *format,
                   struct error *err)
{
    const AVCodec *codec = avcodec_find_encoder_by_name("aac");
    if (!codec)
        return error_set(err, EREFUSED, "this FFmpeg has no encoder for AAC");
    audio->context = codec_context_new(codec, NULL, err);
    audio->holder = avformat_alloc_context();
    audio->frame = av_frame_alloc();
    audio->packet = av_packet_alloc();
    if (!audio->context || !audio->holder || !audio->frame || !audio->packet)
        return error_memory(err);
    int status = open_codec(audio, format);
    if (status < 0)
        return error_from_av(err, status, "cannot encode its sound");
    return true;
}

struct audio_encoder *audio_encoder_new(const struct audio_format *format, struct error *err)
{
    assert(format->type == SAMPLE_S16);
    assert(audio_encoder_takes_rate(format->rate) && audio_encoder_takes_channels(format));
    struct audio_encoder *audio = allocate(1, sizeof *audio, err);
    if (!audio)
        return NULL;
    if (set_up(audio, format, err))
        return audio;
    audio_encoder_free(audio);
    return NULL;
}

void audio_encoder_free(struct audio_encoder *audio)
{
    if (!audio)
        return;
    avcodec_free_context(&audio->context);
    avformat_free_context(audio->holder);
    av_frame_free(&audio->frame);
    av_packet_free(&audio->packet);
    free(audio);
}

const AVStream *audio_encoder_stream(const struct audio_encoder *audio)
{
    return audio->holder->streams[0];
}

static bool encode(struct audio_encoder *audio, struct encoder *file, const AVFrame *frame,
                   struct error *err)
{
    int status = avcodec_send_frame(audio->context, frame);
    while (status >= 0) {
        status = avcodec_receive_packet(audio->context, audio->packet);
        if (status < 0)
            break;
        if (!encoder_put_audio(file, audio->packet, err))
            return false;
    }
    if (status != AVERROR(EAGAIN) && status != AVERROR_EOF)
        return error_from_av(err, status, "cannot encode its sound");
    return true;
}

bool audio_encoder_put(struct audio_encoder *audio, struct encoder *file, const int16_t *samples,
                       int count, struct error *err)
{
    assert(count > 0 && count <= AAC_FRAME);
    AVFrame *frame = audio->frame;
    av_frame_unref(frame);
    frame->format = AV_SAMPLE_FMT_FLTP;
    frame->ch_layout = audio->context->ch_layout;
    frame->nb_samples = count;
    frame->pts = audio->samples;
    if (av_frame_get_buffer(frame, 0) < 0)
        return error_memory(err);
    int channels = frame->ch_layout.nb_channels;
    for (int channel = 0; channel < channels; channel++) {
        float *plane = (float *)frame->data[channel];
        for (int i = 0; i < count; i++)
            plane[i] = (float)samples[i * channels + channel] / 32768;
    }
    audio->samples += count;
    return encode(audio, file, frame, err);
}

bool audio_encoder_finish(struct audio_encoder *audio, struct encoder *file, struct error *err)
{
    return encode(audio, file, NULL, err);
}
