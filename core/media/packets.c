#include "core/media/packets.h"

#include <assert.h>
#include <stdlib.h>

bool packets_open(struct packets *packets, struct io *io, struct demux *demux, bool with_audio,
                  struct error *err)
{
    *packets = (struct packets){.io = io, .demux = demux};
    if (!demux)
        return false;
    packets->read = av_packet_alloc();
    if (!packets->read)
        return error_memory(err);
    packets->video = demux->video;
    for (unsigned i = 0; i < demux->format->nb_streams; i++) {
        AVStream *stream = demux->format->streams[i];
        if (with_audio && !packets->audio && stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO)
            packets->audio = stream;
        else if (stream != packets->video)
            stream->discard = AVDISCARD_ALL;
    }
    packets->framing = framing_new(demux, false, err);
    return packets->framing != NULL;
}

bool packets_replay(struct request *req, struct packets *packets, const struct region *video,
                    const struct frame_times *times)
{
    struct demux *demux = demux_open(req, video, DEMUX_STREAM_INFO);
    if (!packets_open(packets, video->source->io, demux, true, &req->error))
        return false;
    packets->times = times;
    return true;
}

void packets_close(struct packets *packets)
{
    av_packet_free(&packets->read);
    framing_free(packets->framing);
    demux_free(packets->demux);
    packets->framing = NULL;
    packets->demux = NULL;
}

static bool differs_now(struct error *err)
{
    return error_set(err, EDAMAGED, "it has other packets when it is read again");
}

static bool take_frame(struct packets *packets, struct error *err)
{
    AVPacket *packet = packets->frame->packet;
    int64_t number = packets->video_count++;
    packets->packet = packet;
    if (packet->pos >= 0)
        packets->position = packet->pos;
    if (!packets->times)
        return true;
    if (number == packets->times->count)
        return differs_now(err);
    const struct frame_facts *facts = &packets->times->frames[number];
    packet->pts = facts->pts;
    packet->flags &= ~AV_PKT_FLAG_KEY;
    packet->flags |= facts->sync ? AV_PKT_FLAG_KEY : 0;
    return true;
}

/* False if the packet has no place. */
static bool take_audio(struct packets *packets)
{
    const struct frame_times *times = packets->times;
    int64_t number = packets->audio_count++;
    packets->packet = packets->read;
    if (!times)
        return true;
    packets->packet->pts = number < times->audio_count ? times->audio[number].pts : AV_NOPTS_VALUE;
    return packets->packet->pts != AV_NOPTS_VALUE;
}

bool packets_next(struct request *req, struct packets *packets, bool *ended)
{
    AVPacket *read = packets->read;
    *ended = false;
    for (;;) {
        packets->frame = framing_receive(packets->framing);
        if (packets->frame)
            return take_frame(packets, &req->error);
        if (packets->drained)
            break;
        if (!demux_read(req, packets->demux, read, &packets->drained))
            return false;
        request_extend(req, packets->io->options.timeout);
        if (packets->drained || read->stream_index == packets->video->index) {
            if (!framing_send(packets->framing, packets->drained ? NULL : read, &req->error))
                return false;
        } else if (packets->audio && read->stream_index == packets->audio->index && read->size) {
            if (take_audio(packets))
                return true;
        }
    }
    *ended = true;
    if (packets->times && packets->video_count != packets->times->count)
        return differs_now(&req->error);
    return true;
}

bool packets_note(struct packets *packets, struct frame_times *times, struct error *err)
{
    if (packets->frame) {
        if (!array_reserve(&times->frames, &packets->frame_capacity, (size_t)times->count,
                           sizeof *times->frames, err))
            return false;
        times->frames[times->count++] = packets->frame->facts;
        return true;
    }
    if (!array_reserve(&times->audio, &packets->audio_capacity, (size_t)times->audio_count,
                       sizeof *times->audio, err))
        return false;
    times->audio[times->audio_count++] = (struct audio_stamp){packets->packet->pts, times->count};
    return true;
}

bool packets_make_times(const struct packets *packets, struct frame_times *times, struct error *err)
{
    if (times->count == 0)
        return error_set(err, EDAMAGED, "its video has no frame that can be shown");
    struct stream_timing timing = stream_timing_of(packets->demux, packets->audio);
    return frame_times_make(&timing, times, err);
}

void packets_free_times(struct frame_times *times)
{
    free(times->frames);
    free(times->audio);
    *times = (struct frame_times){0};
}

bool packets_time_audio(const struct packets *packets, struct audio_timing *timing, int64_t origin,
                        AVPacket *packet)
{
    const AVStream *from = packets->audio;
    assert(from);
    AVRational samples = {1, from->codecpar->sample_rate};
    int64_t count = av_get_audio_frame_duration2(from->codecpar, packet->size);
    if (count <= 0)
        count = av_rescale_q(packet->duration, from->time_base, samples);
    count = clamp64(count, 0, INT32_MAX);
    /* This undoes the rounding of a container that counts in milliseconds. */
    int64_t time = av_rescale_delta(from->time_base, packet->pts, samples, (int)count,
                                    &timing->rounding, samples);
    origin = av_rescale_q(origin, packets->video->time_base, samples);
    if (__builtin_sub_overflow(time, origin, &time))
        return false;
    /* A second before the first frame is more than any decoder needs to settle. */
    if (time <= timing->last || time < -samples.den)
        return false;
    timing->last = time;
    packet->pts = time;
    packet->dts = time;
    packet->duration = count;
    return true;
}
