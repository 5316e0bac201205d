#include "core/write/splice_check.h"

#include "core/media/playback.h"

static bool compare_next(struct request *req, struct playback *old, struct playback *spliced,
                         bool patched, bool ended)
{
    const AVFrame *expected, *found;
    if (!playback_next(req, old, &expected))
        return false;
    if (!playback_next(req, spliced, &found))
        return error_wrap(&req->error, "in the result");
    if (!expected != ended)
        return error_set(&req->error, EDAMAGED,
                         "the video doesn't decode to the frames that it lists");
    if (!found != ended || (!ended && !patched && !frames_have_same_pixels(expected, found)))
        return error_set(&req->error, EREFUSED,
                         "it would not keep its picture; rewrite the whole video instead");
    if (found && found->format != expected->format)
        return error_set(&req->error, EREFUSED,
                         "it would not keep its pixel format; rewrite the whole video instead");
    return true;
}

bool splice_check(struct request *req, const struct region *old, const struct region *spliced,
                  const struct patches *patches, int64_t frames)
{
    struct playback *before = playback_new(demux_open(req, old, DEMUX_STREAM_INFO), &req->error);
    struct playback *after =
        before ? playback_new(demux_open(req, spliced, DEMUX_STREAM_INFO), &req->error) : NULL;
    const struct frames *patch = patches->items, *end = patch + patches->count;
    bool ok = after != NULL;
    for (int64_t frame = 0; ok && frame <= frames; frame++) {
        patch += patch < end && frame == patch->end;
        bool patched = patch < end && frame >= patch->first;
        ok = compare_next(req, before, after, patched, frame == frames) ||
             error_wrap(&req->error, "frame %lld", (long long)frame);
    }
    playback_free(before);
    playback_free(after);
    return ok;
}
