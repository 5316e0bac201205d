#include "core/container/scan/resume.h"

#include <libavutil/avstring.h>

/* After a seek, parsers and derived times take a few packets to settle. */
enum { SETTLING_FRAMES = 8, SETTLING_POSITIONS = 3 };
/* Audio that stays away for so long is not waited for. */
enum { SILENT_FRAMES = 300 };

/* These find their way from any packet's position, and their times may not be in order. */
static bool seeks_by_bytes(const struct demux *demux, const struct restart_point *point)
{
    return point->index_time == AV_NOPTS_VALUE ||
           av_match_name(demux->format->iformat->name, "mpegts,mpeg,flv,live_flv,h264,hevc");
}

static bool seek(struct request *req, struct demux *demux, const struct restart_point *point)
{
    if (seeks_by_bytes(demux, point))
        return demux_seek(req, demux, point->position, AVSEEK_FLAG_BYTE);
    /* Without the entry, a file that has no index would be read from its start. */
    const AVIndexEntry *entry =
        avformat_index_get_entry_from_timestamp(demux->video, point->index_time, 0);
    if (point->index_position >= 0 && (!entry || entry->timestamp != point->index_time))
        av_add_index_entry(demux->video, point->index_position, point->index_time,
                           point->index_size, 0, AVINDEX_KEYFRAME);
    return demux_seek(req, demux, point->index_time, AVSEEK_FLAG_BACKWARD);
}

bool resume_begin(struct request *req, struct resume *resume, struct demux *demux,
                  bool has_audio_stream, struct checkpoint_marks *marks)
{
    *resume = (struct resume){.marks = marks,
                              .demux = demux,
                              .frames = marks->restart.frame,
                              .has_audio_stream = has_audio_stream,
                              .seeking = marks->restart.frame > 0,
                              .audio_is_behind = marks->has_audio,
                              .video.position = -1,
                              .audio.position = -1,
                              .frames_at_audio = marks->restart.frame};
    if (!resume->seeking)
        return true;
    if (seek(req, demux, &marks->restart))
        return true;
    resume->lost = error_is_permanent(&req->error);
    return false;
}

static enum resume_verdict get_lost(struct resume *resume)
{
    resume->lost = true;
    return RESUME_LOST;
}

enum resume_verdict resume_see_video(struct resume *resume, const AVPacket *packet)
{
    int64_t position = resume->marks->restart.position;
    if (resume->seeking && packet->pos != position)
        return packet->pos < position ? RESUME_KNOWN : get_lost(resume);
    resume->seeking = false;
    return RESUME_NEW;
}

static void move_mark(struct packet_mark *mark, const AVPacket *packet)
{
    if (packet->pos < 0 || packet->pos == mark->position)
        mark->ordinal++;
    else
        *mark = (struct packet_mark){.position = packet->pos};
    struct cursor bytes = cursor_of(packet->data, (size_t)packet->size);
    mark->fingerprint = cursor_peek_be(bytes, bytes.left / 2, 4) << 32 | (uint32_t)packet->size;
}

static bool is_same_packet(const struct packet_mark *a, const struct packet_mark *b)
{
    return a->position == b->position && a->ordinal == b->ordinal &&
           a->fingerprint == b->fingerprint;
}

static bool find_shift(int64_t known, int64_t seen, int64_t *shift)
{
    if (known == AV_NOPTS_VALUE || seen == AV_NOPTS_VALUE)
        return known == seen;
    return !__builtin_sub_overflow(known, seen, shift);
}

static int64_t shifted(int64_t time, int64_t shift)
{
    return time == AV_NOPTS_VALUE ? time : (int64_t)((uint64_t)time + (uint64_t)shift);
}

static struct restart_point point_at(const struct resume *resume, const struct framed *frame)
{
    const struct frame_facts *facts = &frame->facts;
    struct restart_point point = {.frame = resume->frames,
                                  .position = frame->packet->pos,
                                  .index_time =
                                      facts->dts != AV_NOPTS_VALUE ? facts->dts : facts->pts,
                                  .index_position = -1};
    /* Some demuxers index by the one, and some by the other. */
    const int64_t times[] = {facts->pts, facts->dts};
    for (size_t i = 0; i < COUNT_OF(times) && point.index_position < 0; i++) {
        const AVIndexEntry *entry = avformat_index_get_entry_from_timestamp(
            resume->demux->video, times[i], AVSEEK_FLAG_BACKWARD);
        if (times[i] != AV_NOPTS_VALUE && entry && entry->pos <= point.position) {
            point.index_time = entry->timestamp;
            point.index_position = entry->pos;
            point.index_size = entry->size;
        }
    }
    return point;
}

enum resume_verdict resume_see_frame(struct resume *resume, struct framed *frame)
{
    const struct checkpoint_marks *marks = resume->marks;
    struct packet_mark *mark = &resume->video;
    move_mark(mark, frame->packet);
    if (frame->restart && mark->ordinal == 0 && !resume->candidate.frame &&
        resume->frames > marks->restart.frame) {
        resume->candidate = point_at(resume, frame);
        resume->audio_positions = 0;
    }
    struct frame_facts *facts = &frame->facts;
    mark->pts = facts->pts = shifted(facts->pts, resume->pts_shift);
    mark->dts = facts->dts = shifted(facts->dts, resume->dts_shift);
    resume->frames++;
    if (resume->frames != marks->frames)
        return resume->frames < marks->frames ? RESUME_KNOWN : RESUME_NEW;
    if (!is_same_packet(mark, &marks->video) ||
        !find_shift(marks->video.pts, mark->pts, &resume->pts_shift) ||
        !find_shift(marks->video.dts, mark->dts, &resume->dts_shift))
        return get_lost(resume);
    return RESUME_KNOWN;
}

/* Audio that ended before the restart point doesn't come again. */
static bool expects_audio(const struct checkpoint_marks *marks)
{
    return marks->audio.position >= marks->restart.position;
}

enum resume_verdict resume_see_audio(struct resume *resume, AVPacket *packet)
{
    const struct packet_mark *known = &resume->marks->audio;
    struct packet_mark *mark = &resume->audio;
    move_mark(mark, packet);
    mark->pts = packet->pts = shifted(packet->pts, resume->audio_shift);
    resume->frames_at_audio = resume->frames;
    if (mark->ordinal == 0 && mark->position >= resume->candidate.position)
        resume->audio_positions++;
    if (!resume->audio_is_behind)
        return RESUME_NEW;
    if (mark->position < known->position ||
        (mark->position == known->position && mark->ordinal < known->ordinal))
        return RESUME_KNOWN;
    resume->audio_is_behind = false;
    if (!is_same_packet(mark, known))
        return expects_audio(resume->marks) ? get_lost(resume) : RESUME_NEW;
    if (!find_shift(known->pts, mark->pts, &resume->audio_shift))
        return get_lost(resume);
    return RESUME_KNOWN;
}

void resume_keep_frame(struct resume *resume)
{
    struct checkpoint_marks *marks = resume->marks;
    marks->frames = resume->frames;
    marks->video = resume->video;
    const struct restart_point *candidate = &resume->candidate;
    bool has_settled = candidate->frame && resume->frames - candidate->frame >= SETTLING_FRAMES;
    bool is_silent = resume->frames - resume->frames_at_audio >= SILENT_FRAMES;
    if (has_settled &&
        (!resume->has_audio_stream || is_silent || resume->audio_positions >= SETTLING_POSITIONS)) {
        marks->restart = *candidate;
        resume->candidate.frame = 0;
    }
}

void resume_keep_audio(struct resume *resume)
{
    resume->marks->has_audio = true;
    resume->marks->audio = resume->audio;
}

bool resume_has_caught_up(const struct resume *resume)
{
    return resume->frames >= resume->marks->frames &&
           !(resume->audio_is_behind && expects_audio(resume->marks));
}
