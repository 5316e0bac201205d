/* First the clock's jumps are bridged, in the file's order. Then the frames are put in the codec's
 * order, and take the times that the container has for them in ascending order. */
#include "core/media/frame_times.h"

#include "core/base/text.h"

#include <stdlib.h>

enum { LONGEST_GAP_SECONDS = 10 }; /* as for ffmpeg, a longer one is a jump of the clock */
enum { DEEPEST_REORDER = 16 };
#define LARGEST_TIME (INT64_C(1) << 60)

struct stream_timing stream_timing_of(const struct demux *demux, const AVStream *audio)
{
    const AVInputFormat *container = demux->format->iformat;
    const AVStream *video = demux->video;
    enum AVCodecID codec = video->codecpar->codec_id;
    AVRational rate = video->avg_frame_rate.num > 0 ? video->avg_frame_rate : video->r_frame_rate;
    bool has_rate = rate.num > 0 && rate.den > 0;
    bool mpeg = codec == AV_CODEC_ID_MPEG1VIDEO || codec == AV_CODEC_ID_MPEG2VIDEO ||
                codec == AV_CODEC_ID_MPEG4;
    return (struct stream_timing){
        .time_base = video->time_base,
        .audio_time_base = audio ? audio->time_base : video->time_base,
        .frame_duration = has_rate ? av_rescale_q(1, av_inv_q(rate), video->time_base) : 0,
        .stores_no_pts = text_is(container->name, "avi") || text_is(container->name, "asf"),
        .may_jump = container->flags & AVFMT_TS_DISCONT,
        .delayed = mpeg && video->codecpar->video_delay > 0,
    };
}

static bool is_known(int64_t time)
{
    return time != AV_NOPTS_VALUE;
}

/* Times that pass can be added, and multiplied by the time base's numerator. */
static bool is_sane(AVRational time_base, int64_t time)
{
    int64_t limit = LARGEST_TIME / time_base.num;
    return !is_known(time) || (time > -limit && time < limit);
}

static bool impossible_time(int64_t frame, struct error *err)
{
    return error_set(err, EDAMAGED, "packet %lld has an impossible time", (long long)frame);
}

/* `step` is the time since the frame before, or 0. */
static int64_t duration_of(const struct stream_timing *timing, const struct frame_facts *frame,
                           int64_t step)
{
    if (frame->duration > 0)
        return frame->duration;
    return clamp64(timing->frame_duration > 0 ? timing->frame_duration : step, 1, INT32_MAX);
}

struct bridge {
    const struct stream_timing *timing;
    struct stream_clock {
        int64_t last;   /* the latest dts, with the offset */
        int64_t offset; /* added to every time, in the video's time base */
    } video, audio;
    int64_t highest;  /* of the video's times so far */
    int64_t duration; /* of the frame that has it */
};

static int64_t longest_gap(AVRational time_base)
{
    return av_rescale_q(LONGEST_GAP_SECONDS, (AVRational){1, 1}, time_base);
}

static bool is_jump(AVRational time_base, int64_t last, int64_t time)
{
    return is_known(last) && (time <= last || time - last > longest_gap(time_base));
}

/* In any container, a keyframe that goes back in time starts another recording. */
static void find_offset(struct bridge *bridge, const struct frame_facts *frame, int64_t time)
{
    struct stream_clock *clock = &bridge->video;
    if (!is_known(bridge->highest))
        return;
    if (!bridge->timing->may_jump) {
        if (frame->sync && time + clock->offset < bridge->highest - bridge->duration)
            clock->offset = bridge->highest + bridge->duration - time;
    } else if (is_known(frame->dts) &&
               is_jump(bridge->timing->time_base, clock->last, frame->dts + clock->offset)) {
        clock->offset = bridge->duration + max64(clock->last - frame->dts, bridge->highest - time);
    }
}

static bool bridge_frame(struct bridge *bridge, struct frame_facts *frame)
{
    const struct stream_timing *timing = bridge->timing;
    if (timing->stores_no_pts && is_known(frame->dts))
        frame->pts = AV_NOPTS_VALUE;
    if (!is_sane(timing->time_base, frame->pts) || !is_sane(timing->time_base, frame->dts))
        return false;
    int64_t time = is_known(frame->pts) ? frame->pts : frame->dts;
    if (!is_known(time))
        return true;
    find_offset(bridge, frame, time);
    time += bridge->video.offset;
    if (is_known(frame->pts))
        frame->pts += bridge->video.offset;
    if (is_known(frame->dts)) {
        frame->dts += bridge->video.offset;
        bridge->video.last = frame->dts;
    }
    if (time > bridge->highest) {
        int64_t step = is_known(bridge->highest) ? time - bridge->highest : 0;
        bridge->duration = duration_of(timing, frame, step);
        bridge->highest = time;
    }
    return is_sane(timing->time_base, time) && is_sane(timing->time_base, frame->dts);
}

static int64_t in_audio_time(const struct stream_timing *timing, int64_t time)
{
    int64_t scaled = av_rescale_q(time, timing->time_base, timing->audio_time_base);
    return clamp64(scaled, -LARGEST_TIME, LARGEST_TIME);
}

/* At a jump the audio takes over the video's offset, which keeps them in sync. A packet that has no
 * place after those before it is left out. */
static int64_t bridge_audio(struct bridge *bridge, int64_t pts)
{
    const struct stream_timing *timing = bridge->timing;
    AVRational base = timing->audio_time_base;
    struct stream_clock *clock = &bridge->audio;
    if (!is_known(pts) || !is_sane(base, pts))
        return AV_NOPTS_VALUE;
    if (timing->may_jump || bridge->video.offset) {
        if (is_jump(base, clock->last, pts + in_audio_time(timing, clock->offset)))
            clock->offset = bridge->video.offset;
        pts += in_audio_time(timing, clock->offset);
        bool ahead = is_known(bridge->highest) &&
                     pts > in_audio_time(timing, bridge->highest) + longest_gap(base);
        if (pts <= clock->last || (ahead && is_jump(base, clock->last, pts)))
            return AV_NOPTS_VALUE;
    }
    clock->last = pts;
    return pts;
}

static bool bridge_jumps(const struct stream_timing *timing, struct frame_times *times,
                         struct error *err)
{
    struct bridge bridge = {.timing = timing,
                            .video.last = AV_NOPTS_VALUE,
                            .audio.last = AV_NOPTS_VALUE,
                            .highest = AV_NOPTS_VALUE};
    int64_t sound = 0;
    for (int64_t i = 0; i < times->count; i++) {
        for (; sound < times->audio_count && times->audio[sound].frames_before <= i; sound++)
            times->audio[sound].pts = bridge_audio(&bridge, times->audio[sound].pts);
        if (!bridge_frame(&bridge, &times->frames[i]))
            return impossible_time(i, err);
    }
    for (; sound < times->audio_count; sound++)
        times->audio[sound].pts = bridge_audio(&bridge, times->audio[sound].pts);
    return true;
}

/* The frames in the order in which they are shown. */
struct showing {
    struct frame_facts *frames;
    int64_t count;
    int64_t *frame; /* which is shown at each place */
    int64_t *time;  /* at each place */
    bool reordered;
};

/* Where frame `number` belongs among those from `start` on, or -1 if the count has started again:
 * H.264 can do that at any picture, and says so too late in its header for the parser to tell. */
static int64_t find_place(const struct showing *showing, int64_t start, int64_t number)
{
    const struct frame_facts *frames = showing->frames, *frame = &frames[number];
    if (!frame->ordered || frame->new_order || !frames[start].ordered)
        return -1;
    for (int64_t at = number; at >= number - DEEPEST_REORDER; at--) {
        if (at == start || frames[showing->frame[at - 1]].order < frame->order)
            return at;
        if (frames[showing->frame[at - 1]].order == frame->order)
            break;
    }
    return -1;
}

static int compare_times(const void *a, const void *b)
{
    return compare64(*(const int64_t *)a, *(const int64_t *)b);
}

/* Gives the places of a run their frames' times, ascending. Those without one stay so. */
static void time_run(struct showing *showing, int64_t start, int64_t end)
{
    int64_t *time = showing->time, known = start;
    bool ascending = true;
    for (int64_t at = start; at < end; at++) {
        int64_t pts = showing->frames[showing->frame[at]].pts;
        if (!is_known(pts))
            continue;
        ascending &= known == start || time[known - 1] <= pts;
        time[known++] = pts;
    }
    if (!ascending)
        qsort(time + start, (size_t)(known - start), sizeof *time, compare_times);
    for (int64_t at = end - 1; at >= start; at--)
        time[at] =
            is_known(showing->frames[showing->frame[at]].pts) ? time[--known] : AV_NOPTS_VALUE;
}

/* A run is frames that are shown together, in whatever order. */
static void put_in_order(struct showing *showing)
{
    int64_t start = 0;
    for (int64_t number = 0; number < showing->count; number++) {
        int64_t place = find_place(showing, start, number);
        if (place < 0) {
            time_run(showing, start, number);
            start = number;
            place = number;
        }
        showing->reordered |= place < number;
        int64_t *slot = showing->frame + place;
        memmove(slot + 1, slot, (size_t)(number - place) * sizeof *slot);
        *slot = number;
    }
    time_run(showing, start, showing->count);
}

/* A decoder gives out one frame for each that it takes, so the dts are the times of the places. */
static void take_from_dts(const struct stream_timing *timing, struct showing *showing)
{
    if (showing->reordered && !timing->stores_no_pts && !timing->delayed)
        return;
    for (int64_t at = 0; at + timing->delayed < showing->count; at++)
        if (!is_known(showing->time[at]))
            showing->time[at] = showing->frames[at + timing->delayed].dts;
}

static int64_t duration_at(const struct stream_timing *timing, const struct showing *showing,
                           int64_t at)
{
    int64_t step = at > 0 ? showing->time[at] - showing->time[at - 1] : 0;
    return duration_of(timing, &showing->frames[showing->frame[at]], step);
}

/* Counts back from the first time that is known, or else starts at 0. */
static int64_t first_time(const struct stream_timing *timing, const struct showing *showing)
{
    int64_t before = 0;
    for (int64_t at = 0; at < showing->count; at++) {
        if (is_known(showing->time[at]))
            return showing->time[at] - before;
        before += duration_of(timing, &showing->frames[showing->frame[at]], 0);
    }
    return 0;
}

static bool settle_times(const struct stream_timing *timing, struct showing *showing,
                         struct error *err)
{
    int64_t *time = showing->time;
    time[0] = first_time(timing, showing);
    for (int64_t at = 0; at < showing->count; at++) {
        if (at > 0 && is_known(time[at]))
            time[at] = max64(time[at], time[at - 1] + 1);
        else if (at > 0)
            time[at] = time[at - 1] + duration_at(timing, showing, at - 1);
        if (!is_sane(timing->time_base, time[at]))
            return impossible_time(showing->frame[at], err);
        showing->frames[showing->frame[at]].pts = time[at];
    }
    return true;
}

/* Once a keyframe has proved false, nothing says that the one before reaches past it. */
static void settle_syncs(struct frame_times *times)
{
    bool astray = false;
    for (int64_t i = 0; i < times->count; i++)
        astray |= times->frames[i].astray;
    for (int64_t i = 1; astray && i < times->count; i++)
        times->frames[i].sync = false;
}

static bool time_all(const struct stream_timing *timing, struct frame_times *times,
                     struct error *err)
{
    if (!bridge_jumps(timing, times, err))
        return false;
    int64_t *tables = allocate((size_t)times->count, 2 * sizeof *tables, err);
    if (!tables)
        return false;
    struct showing showing = {.frames = times->frames,
                              .count = times->count,
                              .frame = tables,
                              .time = tables + times->count};
    put_in_order(&showing);
    take_from_dts(timing, &showing);
    bool ok = settle_times(timing, &showing, err);
    if (ok)
        times->last_duration = duration_at(timing, &showing, times->count - 1);
    free(tables);
    return ok;
}

/* The edit list has put libavformat's times in order already. */
static bool keep_times(const struct stream_timing *timing, struct frame_times *times,
                       struct error *err)
{
    int64_t highest = INT64_MIN;
    for (int64_t i = 0; i < times->count; i++) {
        const struct frame_facts *frame = &times->frames[i];
        if (!is_known(frame->pts) || !is_sane(timing->time_base, frame->pts))
            return impossible_time(i, err);
        if (!frame->discard && frame->pts > highest) {
            highest = frame->pts;
            times->last_duration = duration_of(timing, frame, 0);
        }
    }
    return true;
}

bool frame_times_make(const struct stream_timing *timing, struct frame_times *times,
                      struct error *err)
{
    settle_syncs(times);
    return times->several_edits ? keep_times(timing, times, err) : time_all(timing, times, err);
}
