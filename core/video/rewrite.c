#include "core/video/rewrite.h"

#include "core/video/open_video.h"
#include "core/video/splice.h"
#include "core/video/splice_check.h"

#include <math.h>

struct task {
    const struct video_place *place;
    const struct transcode *how;
    struct scratch *scratch;
    struct video *old; /* NULL if it can't be sliced */
    struct rewritten *out;
};

static bool measure(const struct video *video, struct video_cost *out, struct error *err)
{
    double sum = 0;
    for (int64_t gop = 0, size; gop < video_gop_count(video); gop++) {
        struct cut cut = {.audio = false};
        if (!video_gop(video, gop, &cut.frames, err) || !cut_size(video, &cut, &size, err))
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

static struct video_place place_of_result(const struct task *task)
{
    return (struct video_place){task->out->bytes, {task->out->bytes.source}, -1};
}

static bool check_result(const struct task *task, struct error *err)
{
    struct video_place place = place_of_result(task);
    struct video *result = video_open(&place, err);
    if (!result)
        return error_wrap(err, "in the result");
    task->out->frames = video_frame_count(result);
    bool ok = (!task->old || compare_frames(task->old, result, err)) &&
              measure(result, &task->out->after, err);
    cache_release(result);
    return ok;
}

static bool rewrite_whole(const struct task *task, struct error *err)
{
    struct rewritten *out = task->out;
    struct transcoded result;
    if (!transcode_write(&task->place->bytes, task->how, scratch_descriptor(task->scratch), &result,
                         err))
        return scratch_blame(task->scratch, err);
    out->lost_streams = result.lost_streams;
    struct patches *all = &out->patches;
    if (!array_reserve(&all->items, &all->capacity, 0, sizeof *all->items, err))
        return false;
    all->items[all->count++] = (struct frames){0, result.frames};
    return scratch_read(task->scratch, task->place->bytes.source->io, &out->bytes, err) &&
           check_result(task, err);
}

static bool check_spliceable(const struct task *task, struct error *err)
{
    const struct video *video = task->old;
    enum AVCodecID own = encoder_codec_named(video->codec), wanted = task->how->encoding.codec;
    if (own == AV_CODEC_ID_NONE || (wanted != AV_CODEC_ID_NONE && wanted != own))
        return error_set(
            err, EREFUSED,
            "its codec is %s, but a part of a video must stay in the same one of " ENCODER_NAMES
            "; rewrite the whole video instead",
            video->codec);
    if (video->movie.audio_problem)
        return error_set(err, EREFUSED, "its audio would be lost: %s", video->movie.audio_problem);
    if (video->map && *video->map->lost_audio)
        return error_set(err, EREFUSED, "MP4 cannot hold its audio, which is %s",
                         video->map->lost_audio);
    struct demux *demux = demux_open(&task->place->bytes, 0, err);
    if (demux)
        task->out->lost_streams =
            (int)demux->format->nb_streams - (video->movie.audio.samples.count ? 2 : 1);
    demux_free(demux);
    return demux != NULL;
}

static bool replace_patches(const struct task *task, struct error *err)
{
    struct rewritten *out = task->out;
    struct range range;
    if (!splice_write(task->old, &out->patches, task->how, scratch_descriptor(task->scratch),
                      &range, err))
        return scratch_blame(task->scratch, err);
    if (!scratch_read(task->scratch, task->place->bytes.source->io, &out->bytes, err))
        return false;
    out->bytes = (struct region){out->bytes.source, range.start, range_length(range)};
    return check_result(task, err) &&
           splice_check(&task->place->bytes, &out->bytes, &out->patches, out->frames, err);
}

static bool rewrite_part(const struct task *task, const struct patch_request *part,
                         struct error *err)
{
    struct rewritten *out = task->out;
    out->frames = video_frame_count(task->old);
    out->after = out->before;
    return patches_plan(task->old, part, &out->patches, err) &&
           (out->patches.count == 0 || (check_spliceable(task, err) && replace_patches(task, err)));
}

bool video_rewrite(const struct video_place *place, const struct transcode *how,
                   const struct patch_request *part, struct scratch *scratch, struct rewritten *out,
                   struct error *err)
{
    *out = (struct rewritten){.before = {place->bytes.length, -1}};
    struct task task = {place, how, scratch, video_open(place, err), out};
    if (!task.old && err->code == EREFUSED && part)
        return error_wrap(err, "only all of it can be rewritten");
    if (!task.old && err->code != EREFUSED)
        return false;
    bool ok = (!task.old || measure(task.old, &out->before, err) || err->code == EREFUSED) &&
              (part ? rewrite_part(&task, part, err) : rewrite_whole(&task, err));
    cache_release(task.old);
    return ok;
}
