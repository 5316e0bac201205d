#include "core/video/payload.h"

#include "core/media/reorder.h"
#include "core/video/codec.h"

struct fetch_plan payload_plan(const struct video *video, int64_t first, int64_t last)
{
    const struct samples *samples = video_samples(video);
    struct fetch_plan plan = {samples_cover(samples, first, last), -1, video->media.length};
    int64_t next = samples_sync_before(samples, first) + 1;
    if (video->media.source->remote && next < samples->sync_count)
        plan.next = samples_at(samples, samples_sync(samples, next)).offset;
    return plan;
}

static struct range moved(struct range range, int64_t by)
{
    return (struct range){range.start + by, range.end + by};
}

bool payload_read_pieces(struct request *req, struct video *video, const struct fetch_plan *plan,
                         struct piece *pieces, size_t count)
{
    const struct region *media = &video->media;
    struct range all = {INT64_MAX, 0};
    for (size_t i = 0; i < count; i++) {
        all = range_cover(all, pieces[i].range);
        pieces[i].range = moved(pieces[i].range, media->offset);
    }
    if (all.start >= all.end)
        return true;
    if (all.end > media->length)
        return error_set(&req->error, EDAMAGED, "a sample ends at byte %lld, past the end at %lld",
                         (long long)all.end, (long long)media->length);
    struct range unit = {plan->unit.start, min64(plan->unit.end, media->length)};
    bool planned = all.start >= unit.start && all.end <= unit.end;
    struct fetch_plan whole = {moved(planned ? unit : all, media->offset),
                               planned && plan->next >= 0 ? plan->next + media->offset : -1,
                               media->offset + media->length};
    if (fetch_pieces(req, media->source, &whole, pieces, count))
        return true;
    /* A copy that has gone bad in the cache directory is made again at the next use. */
    if (video->map && req->error.code == EIO && video->cached.cache)
        cache_forget(video);
    return false;
}

bool payload_read_sample(struct request *req, struct video *video, const struct fetch_plan *plan,
                         const struct sample *sample, int64_t most, struct buffer *out)
{
    int64_t size = min64(sample->size, most);
    if (sample->size > LARGEST_SAMPLE)
        return error_set(&req->error, EREFUSED, "a sample has %lld bytes, above the limit of %d",
                         (long long)sample->size, LARGEST_SAMPLE);
    if (sample->offset + size > video->media.length)
        return error_set(&req->error, EDAMAGED,
                         "a sample of %lld bytes at byte %lld is out of bounds",
                         (long long)sample->size, (long long)sample->offset);
    struct piece piece = {{sample->offset, sample->offset + size},
                          buffer_extend(out, (size_t)size)};
    if (!piece.out)
        return error_memory(&req->error);
    return plan ? payload_read_pieces(req, video, plan, &piece, 1)
                : region_read_metadata(req, &video->media, piece.range, piece.out);
}

bool payload_read_head(struct request *req, struct video *video, const struct fetch_plan *plan,
                       int64_t sample, struct buffer *bytes, struct nal_head *head)
{
    struct sample found = samples_at(video_samples(video), sample);
    for (int64_t size = HEAD_SIZE;; size *= 16) {
        buffer_clear(bytes);
        if (!payload_read_sample(req, video, plan, &found, size, bytes))
            return false;
        *head = nal_head_parse(video_nal(video, found.description), buffer_cursor(bytes));
        if (head->found || size >= found.size)
            return true;
    }
}

bool payload_find_recovery(struct request *req, struct video *video, const struct fetch_plan *plan,
                           int64_t sample, int frames, int64_t last, int64_t *out)
{
    struct buffer bytes = {0};
    bool ok = true;
    /* The count is one of reference pictures. */
    for (struct nal_head head; ok && frames > 0 && ++sample <= last;) {
        ok = request_check(req) && payload_read_head(req, video, plan, sample, &bytes, &head);
        frames -= ok && head.reference;
    }
    buffer_free(&bytes);
    *out = sample;
    return ok;
}

bool payload_check_order(struct request *req, struct video *video, const struct fetch_plan *plan,
                         int64_t first, int64_t last)
{
    const struct samples *samples = video_samples(video);
    struct demux *demux = codec_describe(req, video, samples_at(samples, first).description, false);
    struct reorder *reorder = demux ? reorder_new(demux->video->codecpar, &req->error) : NULL;
    struct buffer bytes = {0};
    bool ok = reorder != NULL;
    for (int64_t at = first; ok && at <= last; at++) {
        struct sample sample = samples_at(samples, at);
        buffer_clear(&bytes);
        ok =
            request_check(req) && payload_read_sample(req, video, plan, &sample, INT64_MAX, &bytes);
        if (ok && reorder_goes_back(reorder, &bytes, samples_is_sync(samples, at)))
            ok = error_set(&req->error, EREFUSED,
                           "it has B-frames, but its container doesn't give their order (sample "
                           "%lld); re-encode it with `gopfs rewrite`",
                           (long long)at);
    }
    ok = ok && buffer_check(&bytes, &req->error);
    buffer_free(&bytes);
    reorder_free(reorder);
    demux_free(demux);
    return ok;
}
