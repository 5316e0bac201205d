/* Many containers store no dts, so the copy gets its own: the pts in order, delayed by as many
 * packets as frames are reordered. A survey of the first packets finds that depth. If a later frame
 * goes deeper, the whole file is surveyed and the copy starts again. */
#include "core/media/remux.h"

#include "core/media/muxer.h"
#include "core/media/packets.h"

#include <libavcodec/avcodec.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEEPEST_REORDER = 32, FIRST_SURVEY = 2 * DEEPEST_REORDER };

/* In the original's time base. */
struct survey {
    int depth;
    int64_t least_pts, shown_pts, first_duration;
    bool whole;
};

struct copy {
    struct packets packets;
    struct muxer muxer;
    const struct survey *survey;
    struct remux_map *map;
    size_t sync_capacity;
    int64_t waiting[DEEPEST_REORDER]; /* the pts that have not served as a dts yet, ascending */
    int64_t last_dts;
    struct audio_timing audio;
    bool out_of_order;
};

static void note_frame(struct survey *survey, const struct packets *packets,
                       int64_t recent[DEEPEST_REORDER])
{
    const AVPacket *packet = packets->packet;
    int64_t before = packets->video_count - 1;
    int later = 0;
    for (int64_t i = 0; i < min64(before, DEEPEST_REORDER); i++)
        later += recent[i] > packet->pts;
    recent[before % DEEPEST_REORDER] = packet->pts;
    survey->depth = (int)max64(survey->depth, later);
    survey->least_pts = min64(survey->least_pts, packet->pts);
    if (!(packet->flags & AV_PKT_FLAG_DISCARD))
        survey->shown_pts = min64(survey->shown_pts, packet->pts);
    if (before == 0)
        survey->first_duration = packets->last_duration;
}

/* Reads until it has seen `limit` frames that are shown. */
static bool take_survey(struct request *req, const struct region *video, int64_t limit,
                        struct survey *survey)
{
    *survey = (struct survey){.least_pts = INT64_MAX, .shown_pts = INT64_MAX};
    int64_t recent[DEEPEST_REORDER] = {0};
    struct packets packets;
    bool ok = packets_open(req, &packets, video) && muxer_accepts(packets.video, &req->error);
    while (ok && limit > 0 && (ok = packets_next(req, &packets, &survey->whole)) && !survey->whole)
        if (packets_at_video(&packets)) {
            note_frame(survey, &packets, recent);
            limit -= survey->shown_pts != INT64_MAX;
        }
    packets_close(&packets);
    if (ok && survey->shown_pts == INT64_MAX)
        return error_set(&req->error, EDAMAGED, "it has no keyframe, or shows no frame");
    return ok;
}

/* Adds `pts` to those that wait, and takes out the least. */
static int64_t next_dts(struct copy *copy, int64_t pts)
{
    int depth = copy->survey->depth, at = 0;
    int64_t *waiting = copy->waiting;
    if (depth == 0 || pts < waiting[0])
        return pts;
    int64_t least = waiting[0];
    for (; at + 1 < depth && waiting[at + 1] < pts; at++)
        waiting[at] = waiting[at + 1];
    waiting[at] = pts;
    return least;
}

static bool note_sample(struct copy *copy, struct error *err)
{
    const AVPacket *packet = copy->packets.packet;
    struct remux_map *map = copy->map;
    if (map->sample_count++ == 0)
        map->first_pts = packet->pts;
    if (!(packet->flags & AV_PKT_FLAG_KEY))
        return true;
    if (!array_reserve(&map->sync_positions, &copy->sync_capacity, map->sync_count,
                       sizeof *map->sync_positions, err))
        return false;
    map->sync_positions[map->sync_count++] = copy->packets.position;
    return true;
}

static bool copy_video(struct copy *copy, struct error *err)
{
    AVPacket *packet = copy->packets.packet;
    const struct remux_map *map = copy->map;
    int64_t dts = next_dts(copy, packet->pts);
    int64_t last_dts = map->sample_count ? copy->last_dts : dts - 1;
    copy->out_of_order = dts <= last_dts;
    if (copy->out_of_order)
        return error_set(err, EREFUSED,
                         "near packet %lld, its times repeat or run backwards" CURE_BY_ENCODING,
                         (long long)map->sample_count);
    int64_t longest = INT32_MAX / map->time_base_num - 1;
    if (dts - last_dts > longest || packet->pts - dts > longest)
        return error_set(err, EREFUSED,
                         "near packet %lld, it pauses longer than MP4 can say" CURE_BY_ENCODING,
                         (long long)map->sample_count);
    copy->last_dts = dts;
    if (!note_sample(copy, err))
        return false;
    packet->pts = (packet->pts - map->shown_pts) * map->time_base_num;
    packet->dts = (dts - map->shown_pts) * map->time_base_num;
    /* The file keeps only the last sample's duration, which stands for the last frame shown. */
    packet->duration = min64(copy->packets.last_duration, longest) * map->time_base_num;
    return muxer_write(&copy->muxer, copy->muxer.video, packet, err);
}

static bool copy_audio(struct copy *copy, struct error *err)
{
    AVPacket *packet = copy->packets.packet;
    const AVStream *to = copy->muxer.audio;
    if (!packets_time_audio(&copy->packets, &copy->audio, copy->map->shown_pts, packet))
        return true;
    av_packet_rescale_ts(packet, (AVRational){1, to->codecpar->sample_rate}, to->time_base);
    return muxer_write(&copy->muxer, to, packet, err);
}

static void begin(struct copy *copy)
{
    const struct packets *packets = &copy->packets;
    const struct survey *survey = copy->survey;
    struct remux_map *map = copy->map;
    map->time_base_num = packets->video->time_base.num;
    map->time_base_den = packets->video->time_base.den;
    map->shown_pts = survey->shown_pts;
    if (packets->audio && !copy->muxer.audio)
        snprintf(map->lost_audio, sizeof map->lost_audio, "%s",
                 avcodec_get_name(packets->audio->codecpar->codec_id));
    for (int i = 0; i < survey->depth; i++)
        copy->waiting[i] = survey->least_pts - (survey->depth - i) * survey->first_duration;
    copy->audio = AUDIO_TIMING_START;
}

static bool copy_packets(struct request *req, struct copy *copy)
{
    begin(copy);
    for (;;) {
        bool ended;
        if (!packets_next(req, &copy->packets, &ended))
            return false;
        if (ended)
            break;
        if (packets_at_video(&copy->packets) ? !copy_video(copy, &req->error)
                                             : copy->muxer.audio && !copy_audio(copy, &req->error))
            return false;
    }
    if (!muxer_finish(&copy->muxer, &req->error))
        return false;
    /* libavformat joins a VP9 frame that is not shown to the next, and drops what it can't parse.
     */
    if (copy->muxer.video->nb_frames != copy->map->sample_count)
        return error_set(&req->error, EREFUSED,
                         "not all of its packets are frames" CURE_BY_ENCODING);
    return true;
}

bool remux_write(struct request *req, const struct region *video, int descriptor,
                 struct remux_map *map)
{
    *map = (struct remux_map){0};
    struct survey survey;
    if (!take_survey(req, video, FIRST_SURVEY, &survey))
        return false;
    for (bool audio = true;;) {
        struct copy copy = {.survey = &survey, .map = map};
        bool ok = packets_open(req, &copy.packets, video) &&
                  muxer_open(&copy.muxer, descriptor, copy.packets.video,
                             audio ? copy.packets.audio : NULL, &req->error) &&
                  copy_packets(req, &copy);
        bool blame_audio = copy.muxer.rejected && copy.muxer.audio;
        muxer_close(&copy.muxer);
        packets_close(&copy.packets);
        if (ok)
            return true;
        free(map->sync_positions);
        *map = (struct remux_map){0};
        if (blame_audio)
            audio = false;
        else if (!copy.out_of_order || survey.whole || !take_survey(req, video, INT64_MAX, &survey))
            return false;
    }
}
