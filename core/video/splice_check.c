#include "core/video/splice_check.h"

#include "core/media/playback.h"

static bool compare_next(struct playback *old, struct playback *spliced, bool patched, bool ended,
                         struct error *err)
{
    const AVFrame *expected, *found;
    if (!playback_next(old, &expected, err))
        return false;
    if (!playback_next(spliced, &found, err))
        return error_wrap(err, "in the result");
    if (!expected != ended)
        return error_set(err, EDAMAGED, "the video doesn't decode to the frames that it lists");
    if (!found != ended || (!ended && !patched && !frames_have_same_pixels(expected, found)))
        return error_set(err, EREFUSED,
                         "it would not keep its picture; rewrite the whole video instead");
    if (found && found->format != expected->format)
        return error_set(err, EREFUSED,
                         "it would not keep its pixel format; rewrite the whole video instead");
    return true;
}

bool splice_check(const struct region *old, const struct region *spliced,
                  const struct patches *patches, int64_t frames, struct error *err)
{
    struct playback *before = playback_new(demux_open(old, DEMUX_STREAM_INFO, err), err);
    struct playback *after =
        before ? playback_new(demux_open(spliced, DEMUX_STREAM_INFO, err), err) : NULL;
    const struct frames *patch = patches->items, *end = patch + patches->count;
    bool ok = after != NULL;
    for (int64_t frame = 0; ok && frame <= frames; frame++) {
        patch += patch < end && frame == patch->end;
        bool patched = patch < end && frame >= patch->first;
        ok = compare_next(before, after, patched, frame == frames, err) ||
             error_wrap(err, "frame %lld", (long long)frame);
    }
    playback_free(before);
    playback_free(after);
    return ok;
}
