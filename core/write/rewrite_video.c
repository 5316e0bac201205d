#include "core/write/rewrite_video.h"
#include "core/container/edit_list.h"
#include "core/video/packets.h"

#include "core/media/demux.h"
#include "core/write/splice.h"

#include <math.h>

struct rewrite_task {
    const struct video_location *location;
    const struct transcode *how;
    struct scratch *scratch;
    struct video *old; /* NULL if it can't be cut */
    struct rewritten *out;
};

static bool measure_frame_bytes(struct request *req, const struct video *video, int64_t *out)
{
    double sum = 0;
    for (int64_t gop = 0; gop < video_gop_count(video); gop++) {
        if (!request_check(req))
            return false;
        struct cut cut = {.audio = false};
        if (!video_gop(req, video, gop, &cut.frames))
            return false;
        int64_t size;
        if (!cut_size(req, video, &cut, &size))
            return false;
        sum += (double)size * (double)(cut.frames.end - cut.frames.first);
    }
    *out = (int64_t)(sum / (double)video_frame_count(video) + 0.5);
    return true;
}

static bool has_several_edits(const struct video *video)
{
    return edit_list_count(video_track(video)) > 1;
}

static bool compare_frames(const struct video *old, const struct video *result, struct error *err)
{
    int64_t count = video_frame_count(old);
    if (video_frame_count(result) != count)
        return error_set(err, EDAMAGED, "it lists %lld frames, but %lld came out", (long long)count,
                         (long long)video_frame_count(result));
    /* The encoder gets libavformat's times, which waver where edits meet. */
    if (has_several_edits(old))
        return true;
    for (int64_t frame = 0; frame < count; frame++)
        if (fabs(video_seconds(old, frame) - video_seconds(result, frame)) > 1e-9)
            return error_set(err, EREFUSED, "frame %lld would not keep its time", (long long)frame);
    return true;
}

static bool examine_result(struct request *req, const struct rewrite_task *task,
                           const struct video *result)
{
    struct rewritten *out = task->out;
    out->frames = video_frame_count(result);
    out->after.bytes = out->bytes.length;
    if (task->old) {
        if (!compare_frames(task->old, result, &req->error))
            return false;
    }
    return measure_frame_bytes(req, result, &out->after.frame_bytes);
}

static bool check_result(struct request *req, const struct rewrite_task *task)
{
    const struct region *bytes = &task->out->bytes;
    struct video_location location = {.bytes = *bytes, .index = {bytes->source}, .number = -1};
    struct video *result = video_open(req, &location);
    if (!result)
        return error_wrap(&req->error, "in the result");
    bool ok = examine_result(req, task, result);
    cache_release(result);
    return ok;
}

static bool read_scratch(struct request *req, const struct rewrite_task *task)
{
    return scratch_read(req, task->scratch, task->location->bytes.source->io, &task->out->bytes);
}

static bool rewrite_whole(struct request *req, const struct rewrite_task *task)
{
    struct transcoded result;
    if (!transcode_write(req, &task->location->bytes, task->how, scratch_descriptor(task->scratch),
                         &result))
        return scratch_explain_error(task->scratch, &req->error);
    task->out->lost_streams = result.lost_streams;
    struct patches *all = &task->out->patches;
    if (!array_reserve(&all->items, &all->capacity, 0, sizeof *all->items, &req->error))
        return false;
    all->items[all->count++] = (struct frames){0, result.frames};
    if (!read_scratch(req, task))
        return false;
    return check_result(req, task);
}

static bool check_spliceable(const struct rewrite_task *task, struct error *err)
{
    const char *codec = video_picture(task->old)->codec;
    enum AVCodecID own = encoder_codec_named(codec);
    enum AVCodecID wanted = task->how->encoding.codec;
    if (own == AV_CODEC_ID_NONE || (wanted != AV_CODEC_ID_NONE && wanted != own))
        return error_set(
            err, EREFUSED,
            "its codec is %s, but a part of a video must stay in the same one of " ENCODER_NAMES
            "; rewrite the whole video instead",
            codec);
    if (has_several_edits(task->old))
        return error_set(err, EREFUSED,
                         "its edit list has several edits; rewrite the whole video instead");
    if (video_track(task->old)->foreign_audio)
        return error_set(err, EREFUSED,
                         "its audio can't be copied to MP4; rewrite the whole video instead");
    struct video_audio audio = video_audio(task->old);
    if (audio.problem)
        return error_set(err, EREFUSED, "its audio would be lost: %s", audio.problem);
    return true;
}

static bool count_lost_streams(struct request *req, const struct rewrite_task *task)
{
    struct demux *demux = demux_open(req, &task->location->bytes, 0);
    if (!demux)
        return false;
    int kept = video_audio(task->old).present ? 2 : 1;
    task->out->lost_streams = (int)demux->format->nb_streams - kept;
    demux_free(demux);
    return true;
}

static bool replace_patches(struct request *req, const struct rewrite_task *task)
{
    struct rewritten *out = task->out;
    struct range range;
    if (!splice_write(req, task->old, &out->patches, task->how, scratch_descriptor(task->scratch),
                      &range))
        return scratch_explain_error(task->scratch, &req->error);
    if (!read_scratch(req, task))
        return false;
    out->bytes = (struct region){out->bytes.source, range.start, range_length(range)};
    if (!check_result(req, task))
        return false;
    return splice_check(req, &task->location->bytes, &out->bytes, &out->patches, out->frames);
}

static bool rewrite_part(struct request *req, const struct rewrite_task *task,
                         const struct patch_request *part)
{
    struct rewritten *out = task->out;
    out->frames = video_frame_count(task->old);
    out->after = out->before;
    if (!patches_plan(req, task->old, part, &out->patches))
        return false;
    if (out->patches.count == 0)
        return true;
    if (!check_spliceable(task, &req->error))
        return false;
    if (!count_lost_streams(req, task))
        return false;
    return replace_patches(req, task);
}

static bool rewrite_open_video(struct request *req, const struct rewrite_task *task,
                               const struct patch_request *part)
{
    bool measured = measure_frame_bytes(req, task->old, &task->out->before.frame_bytes);
    if (!measured && req->error.code != EREFUSED)
        return false;
    if (part)
        return rewrite_part(req, task, part);
    return rewrite_whole(req, task);
}

bool video_rewrite(struct request *req, const struct video_location *location,
                   const struct transcode *how, const struct patch_request *part,
                   struct scratch *scratch, struct rewritten *out)
{
    *out = (struct rewritten){.before = {.bytes = location->bytes.length, .frame_bytes = -1}};
    struct rewrite_task task = {.location = location, .how = how, .scratch = scratch, .out = out};
    task.old = video_open(req, location);
    if (task.old) {
        bool ok = rewrite_open_video(req, &task, part);
        cache_release(task.old);
        return ok;
    }
    if (req->error.code != EREFUSED)
        return false;
    if (part)
        return error_wrap(&req->error, "only all of it can be rewritten");
    return rewrite_whole(req, &task);
}
