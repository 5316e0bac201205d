/* Frames that follow each other without a gap are a run, and each run has a resampler of its own.
 */
#include "core/media/audio_window.h"

#include "core/media/libav.h"

#include <assert.h>
#include <libswresample/swresample.h>
#include <stdlib.h>

enum { STEP = 4096 }; /* samples that are converted at once */

struct audio_window {
    struct audio_format format;
    struct range samples;
    uint8_t *out;
    uint8_t *converted; /* has room for a step */

    /* The run, if there is a resampler: */
    SwrContext *resampler;
    int type, rate;
    AVChannelLayout layout;
    int64_t next_in;             /* at its own rate */
    int64_t first_out, next_out; /* what comes out before the first is only its lead-in */
};

struct audio_window *audio_window_new(const struct audio_format *format, struct range samples,
                                      uint8_t *out, struct error *err)
{
    struct audio_window *window = allocate(1, sizeof *window, err);
    if (!window)
        return NULL;
    *window = (struct audio_window){.format = *format, .samples = samples};
    window->out = out;
    window->converted = av_malloc(STEP * (size_t)format->channels * sizeof(int32_t));
    if (window->converted)
        return window;
    free(window);
    error_memory(err);
    return NULL;
}

void audio_window_free(struct audio_window *window)
{
    if (!window)
        return;
    swr_free(&window->resampler);
    av_channel_layout_uninit(&window->layout);
    av_free(window->converted);
    free(window);
}

/* libswresample has no type of three bytes. */
static void drop_lowest_bytes(uint8_t *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        memmove(values + 3 * i, values + 4 * i + 1, 3);
}

static void keep(struct audio_window *window, int64_t count)
{
    if (window->format.type == SAMPLE_S24)
        drop_lowest_bytes(window->converted, count * window->format.channels);
    int64_t size = audio_sample_size(&window->format);
    struct range made = {max64(window->next_out, window->first_out), window->next_out + count};
    struct range kept = range_overlap(made, window->samples);
    if (kept.start < kept.end)
        memcpy(window->out + (kept.start - window->samples.start) * size,
               window->converted + (kept.start - window->next_out) * size,
               (size_t)(range_length(kept) * size));
    window->next_out += count;
}

/* Without `planes` it ends the run's input. */
static bool convert(struct audio_window *window, const uint8_t **planes, int count,
                    struct error *err)
{
    for (;; count = 0) {
        int made = swr_convert(window->resampler, &window->converted, STEP, planes, count);
        if (made < 0)
            return error_from_av(err, made, "cannot convert its sound");
        keep(window, made);
        if (made < STEP)
            return true;
    }
}

bool audio_window_flush(struct audio_window *window, struct error *err)
{
    if (!window->resampler)
        return true;
    bool ok = convert(window, NULL, 0, err);
    swr_free(&window->resampler);
    return ok;
}

static AVChannelLayout layout_of(uint64_t speakers, int channels)
{
    AVChannelLayout layout = {0};
    if (speakers)
        av_channel_layout_from_mask(&layout, speakers);
    else
        av_channel_layout_default(&layout, channels);
    return layout;
}

/* For channels that have no places, which libswresample won't mix by itself. */
static int mix_evenly(SwrContext *resampler, int from, int to)
{
    double *matrix = calloc((size_t)from * (size_t)to, sizeof *matrix);
    if (!matrix)
        return AVERROR(ENOMEM);
    for (int i = 0; i < from * to; i++)
        matrix[i] = 1.0 / from;
    int status = swr_set_matrix(resampler, matrix, from);
    free(matrix);
    return status;
}

static int open_resampler(struct audio_window *window)
{
    static const enum AVSampleFormat types[] = {[SAMPLE_S16] = AV_SAMPLE_FMT_S16,
                                                [SAMPLE_S24] = AV_SAMPLE_FMT_S32,
                                                [SAMPLE_S32] = AV_SAMPLE_FMT_S32,
                                                [SAMPLE_FLOAT] = AV_SAMPLE_FMT_FLT};
    const struct audio_format *format = &window->format;
    const AVChannelLayout *stated = &window->layout;
    uint64_t speakers = stated->order == AV_CHANNEL_ORDER_NATIVE ? stated->u.mask : 0;
    AVChannelLayout from = layout_of(speakers, stated->nb_channels);
    bool mixes = from.nb_channels != format->channels;
    AVChannelLayout to = mixes ? layout_of(format->speakers, format->channels) : from;
    int status = swr_alloc_set_opts2(&window->resampler, &to, types[format->type], format->rate,
                                     &from, window->type, window->rate, AV_LOG_TRACE, NULL);
    if (status < 0)
        return status;
    status = swr_init(window->resampler);
    if (status != AVERROR(EINVAL) || !mixes)
        return status;
    status = mix_evenly(window->resampler, from.nb_channels, to.nb_channels);
    if (status < 0)
        return status;
    return swr_init(window->resampler);
}

/* The resampler's phase is that of a whole stream if it starts where the two rates meet. */
static bool start_run(struct audio_window *window, const AVFrame *frame, int64_t time,
                      struct error *err)
{
    int rate = window->format.rate;
    int64_t lead_in = time % (frame->sample_rate / greatest_divisor(frame->sample_rate, rate));
    window->type = frame->format;
    window->rate = frame->sample_rate;
    window->next_in = time;
    window->first_out = rescale(time, rate, window->rate);
    window->next_out = rescale(time - lead_in, rate, window->rate);
    int status = av_channel_layout_copy(&window->layout, &frame->ch_layout);
    if (status >= 0)
        status = open_resampler(window);
    if (status >= 0)
        status = swr_inject_silence(window->resampler, (int)lead_in);
    if (status < 0)
        return error_from_av(err, status, "cannot convert its sound");
    return true;
}

static bool continues_run(const struct audio_window *window, const AVFrame *frame, int64_t time)
{
    return window->resampler && time == window->next_in && frame->format == window->type &&
           frame->sample_rate == window->rate &&
           av_channel_layout_compare(&frame->ch_layout, &window->layout) == 0;
}

bool audio_window_put(struct audio_window *window, const AVFrame *frame, struct range part,
                      int64_t time, struct error *err)
{
    assert(time >= 0 && part.start >= 0 && part.start < part.end && part.end <= frame->nb_samples);
    int channels = frame->ch_layout.nb_channels;
    assert(channels >= 1 && channels <= MOST_CHANNELS && frame->sample_rate > 0);
    if (!continues_run(window, frame, time)) {
        if (!audio_window_flush(window, err))
            return false;
        if (!start_run(window, frame, time, err))
            return false;
    }
    bool planar = av_sample_fmt_is_planar(frame->format);
    int64_t skipped = part.start * av_get_bytes_per_sample(frame->format) * (planar ? 1 : channels);
    const uint8_t *planes[MOST_CHANNELS] = {0};
    for (int i = 0; i < (planar ? channels : 1); i++)
        planes[i] = frame->extended_data[i] + skipped;
    window->next_in += range_length(part);
    return convert(window, planes, (int)range_length(part), err);
}
