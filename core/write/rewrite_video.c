#include "core/write/rewrite_video.h"

#include "core/video/open_video.h"
#include "core/write/splice.h"
#include "core/write/splice_check.h"

#include <math.h>

struct task {
    const struct video_location *place;
    const struct transcode *how;
    struct scratch *scratch;
    struct video *old; /* NULL if it can't be sliced */
    struct rewritten *out;
};

static bool measure(struct request *req, const struct video *video, struct video_cost *out)
{
    double sum = 0;
    for (int64_t gop = 0, size; gop < video_gop_count(video); gop++) {
        struct cut cut = {.audio = false};
        if (!video_gop(req, video, gop, &cut.frames) || !cut_size(req, video, &cut, &size))
            return false;
        sum += (double)size * (double)(cut.frames.end - cut.frames.first);
    }
    out->bytes = video->place.bytes.length;
    out->frame_bytes = (int64_t)(sum / (double)video_frame_count(video) + 0.5);
    return true;
}

static bool compare_frames(const struct video *old, const struct video *result, struct error *err)
{
    int64_t count = video_frame_count(old);
    if (video_frame_count(result) != count)
        return error_set(err, EDAMAGED, "it lists %lld frames, but %lld came out", (long long)count,
                         (long long)video_frame_count(result));
    for (int64_t frame = 0; frame < count; frame++)
        if (fabs(video_seconds(old, frame) - video_seconds(result, frame)) > 1e-9)
            return error_set(err, EREFUSED, "frame %lld would not keep its time", (long long)frame);
    return true;
}

static struct video_location place_of_result(const struct task *task)
{
    return (struct video_location){task->out->bytes, {task->out->bytes.source}, -1};
}

static bool check_result(struct request *req, const struct task *task)
{
    struct video_location place = place_of_result(task);
    struct video *result = video_open(req, &place);
    if (!result)
        return error_wrap(&req->error, "in the result");
    task->out->frames = video_frame_count(result);
    bool ok = (!task->old || compare_frames(task->old, result, &req->error)) &&
              measure(req, result, &task->out->after);
    cache_release(result);
    return ok;
}

static bool rewrite_whole(struct request *req, const struct task *task)
{
    struct rewritten *out = task->out;
    struct transcoded result;
    if (!transcode_write(req, &task->place->bytes, task->how, scratch_descriptor(task->scratch),
                         &result))
        return scratch_explain_error(task->scratch, &req->error);
    out->lost_streams = result.lost_streams;
    struct patches *all = &out->patches;
    if (!array_reserve(&all->items, &all->capacity, 0, sizeof *all->items, &req->error))
        return false;
    all->items[all->count++] = (struct frames){0, result.frames};
    return scratch_read(req, task->scratch, task->place->bytes.source->io, &out->bytes) &&
           check_result(req, task);
}

static bool check_spliceable(struct request *req, const struct task *task)
{
    const struct video *video = task->old;
    enum AVCodecID own = encoder_codec_named(video->codec), wanted = task->how->encoding.codec;
    if (own == AV_CODEC_ID_NONE || (wanted != AV_CODEC_ID_NONE && wanted != own))
        return error_set(
            &req->error, EREFUSED,
            "its codec is %s, but a part of a video must stay in the same one of " ENCODER_NAMES
            "; rewrite the whole video instead",
            video->codec);
    if (video->movie.audio_problem)
        return error_set(&req->error, EREFUSED, "its audio would be lost: %s",
                         video->movie.audio_problem);
    if (video->map && *video->map->lost_audio)
        return error_set(&req->error, EREFUSED, "MP4 cannot hold its audio, which is %s",
                         video->map->lost_audio);
    struct demux *demux = demux_open(req, &task->place->bytes, 0);
    if (demux)
        task->out->lost_streams =
            (int)demux->format->nb_streams - (video->movie.audio.samples.count ? 2 : 1);
    demux_free(demux);
    return demux != NULL;
}

static bool replace_patches(struct request *req, const struct task *task)
{
    struct rewritten *out = task->out;
    struct range range;
    if (!splice_write(req, task->old, &out->patches, task->how, scratch_descriptor(task->scratch),
                      &range))
        return scratch_explain_error(task->scratch, &req->error);
    if (!scratch_read(req, task->scratch, task->place->bytes.source->io, &out->bytes))
        return false;
    out->bytes = (struct region){out->bytes.source, range.start, range_length(range)};
    return check_result(req, task) &&
           splice_check(req, &task->place->bytes, &out->bytes, &out->patches, out->frames);
}

static bool rewrite_part(struct request *req, const struct task *task,
                         const struct patch_request *part)
{
    struct rewritten *out = task->out;
    out->frames = video_frame_count(task->old);
    out->after = out->before;
    return patches_plan(req, task->old, part, &out->patches) &&
           (out->patches.count == 0 || (check_spliceable(req, task) && replace_patches(req, task)));
}

bool video_rewrite(struct request *req, const struct video_location *place,
                   const struct transcode *how, const struct patch_request *part,
                   struct scratch *scratch, struct rewritten *out)
{
    *out = (struct rewritten){.before = {place->bytes.length, -1}};
    struct task task = {place, how, scratch, video_open(req, place), out};
    if (!task.old && req->error.code == EREFUSED && part)
        return error_wrap(&req->error, "only all of it can be rewritten");
    if (!task.old && req->error.code != EREFUSED)
        return false;
    bool ok = (!task.old || measure(req, task.old, &out->before) || req->error.code == EREFUSED) &&
              (part ? rewrite_part(req, &task, part) : rewrite_whole(req, &task));
    cache_release(task.old);
    return ok;
}
