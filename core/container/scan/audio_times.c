#include "core/container/scan/audio_times.h"

enum { SKIP_SAMPLES_SIZE = 10 };

struct recorded_audio audio_times_note(const AVStream *stream, const AVPacket *packet)
{
    struct recorded_audio audio = {
        .samples = max64(av_get_audio_frame_duration2(stream->codecpar, packet->size), 0),
        .duration = packet->duration};
    size_t size;
    const uint8_t *skips = av_packet_get_side_data(packet, AV_PKT_DATA_SKIP_SAMPLES, &size);
    if (skips && size >= SKIP_SAMPLES_SIZE) {
        struct cursor in = cursor_of(skips, size);
        audio.skip_start = cursor_le32(&in);
        audio.skip_end = cursor_le32(&in);
    }
    return audio;
}

static int64_t in_samples(const struct audio_clock *clock, int64_t time)
{
    return rescale(time, (int64_t)clock->time_base.num * clock->codec->sample_rate,
                   clock->time_base.den);
}

bool audio_times_place(struct audio_clock *clock, const struct recorded_audio *packet,
                       struct range *times)
{
    if (packet->stamp.pts == AV_NOPTS_VALUE)
        return false;
    int64_t start = in_samples(clock, packet->stamp.pts) - clock->origin;
    int64_t length = packet->samples ? packet->samples : in_samples(clock, packet->duration);
    /* This undoes the rounding of a container that counts in milliseconds. */
    int64_t slack = max64(in_samples(clock, 1), 1);
    if (clock->count && packet->samples && llabs(start - clock->last.end) <= slack)
        start = clock->last.end;
    /* A second before the first frame is more than any decoder needs to settle. */
    if (start < -clock->codec->sample_rate)
        return false;
    if (clock->count && (start <= clock->last.start || start - clock->last.start > INT32_MAX))
        return false;
    *times = (struct range){start, start + clamp64(length, 0, INT32_MAX)};
    if (clock->count++ == 0)
        clock->audible = (struct range){start, INT64_MAX};
    clock->last = *times;
    return true;
}
