/* A video's GOPs: by its stored index, or else by its sample tables. */
#include "core/pack/index.h"
#include "core/video/open_video.h"

#include <stdlib.h>

static int64_t rank_of_sync(const struct video *video, int64_t sync)
{
    return order_display_index(&video->order, samples_sync(video_samples(video), sync));
}

static struct keyframe keyframe_of(const struct video *video, int64_t rank, int64_t sync)
{
    const struct samples *samples = video_samples(video);
    return (struct keyframe){rank - video->shown.start,
                             video_pts(video, order_pts(&video->order, rank)),
                             video->map ? video->map->sync_positions[sync]
                                        : samples_at(samples, samples_sync(samples, sync)).offset};
}

static int64_t sync_of_gop(const struct table_keyframes *tables, int64_t gop)
{
    gop -= tables->lead_in;
    return tables->chosen ? tables->chosen[gop] : tables->first_sync + gop;
}

static bool tables_get(struct request *req, const struct keyframes *index, int64_t gop,
                       struct keyframe *out)
{
    (void)req;
    const struct table_keyframes *tables = (const struct table_keyframes *)index;
    const struct video *video = tables->video;
    if (gop == 0 && tables->lead_in) {
        struct range first = {video->shown.start, video->shown.start + 1};
        *out = keyframe_of(video, first.start, selection_of(&video->order, first).sync);
    } else {
        int64_t sync = sync_of_gop(tables, gop);
        *out = keyframe_of(video, rank_of_sync(video, sync), sync);
    }
    return true;
}

static bool tables_before(struct request *req, const struct keyframes *index, int64_t frame,
                          int64_t *gop)
{
    (void)req;
    const struct table_keyframes *tables = (const struct table_keyframes *)index;
    const struct video *video = tables->video;
    FIND_FIRST(*gop, 1, index->count,
               rank_of_sync(video, sync_of_gop(tables, at)) - video->shown.start > frame);
    --*gop;
    return true;
}

void table_keyframes_init(struct video *video, int64_t *chosen, int64_t chosen_count)
{
    static const struct keyframes_provider provider = {tables_get, tables_before, NULL};
    int64_t syncs = video_samples(video)->sync_count, first, end;
    FIND_FIRST(first, 0, syncs, rank_of_sync(video, at) >= video->shown.start);
    FIND_FIRST(end, first, syncs, rank_of_sync(video, at) >= video->shown.end);
    struct table_keyframes *tables = &video->tables;
    *tables =
        (struct table_keyframes){.base = {.provider = &provider,
                                          .count = chosen ? chosen_count : end - first,
                                          .heap = chosen ? (size_t)syncs * sizeof *chosen : 0},
                                 .video = video,
                                 .first_sync = first,
                                 .chosen = chosen};
    tables->lead_in =
        !tables->base.count || rank_of_sync(video, sync_of_gop(tables, 0)) != video->shown.start;
    tables->base.count += tables->lead_in;
}

bool video_keyframe_of_tables(const struct video *video, int64_t frame, struct keyframe *out,
                              struct error *err)
{
    if (frame < 0 || frame >= video_frame_count(video))
        return error_set(err, EDAMAGED, "keyframe index: it has frame %lld, in a video of %lld",
                         (long long)frame, (long long)video_frame_count(video));
    int64_t rank = video->shown.start + frame, sample = order_sample(&video->order, rank);
    int64_t sync = samples_sync_before(video_samples(video), sample);
    if (sync < 0 || samples_sync(video_samples(video), sync) != sample)
        return error_set(err, EDAMAGED, "keyframe index: frame %lld is no sync sample",
                         (long long)frame);
    *out = keyframe_of(video, rank, sync);
    return true;
}

bool video_is_keyframe(struct request *req, const struct video *video, int64_t sample, bool *out)
{
    int64_t frame = order_display_index(&video->order, sample) - video->shown.start, gop;
    struct keyframe keyframe;
    *out = !video->may_refresh;
    if (*out || frame < 0 || (frame == 0 && !video->stored && video->tables.lead_in))
        return true;
    if (!keyframes_before(req, video->keyframes, frame, &gop) ||
        !keyframes_get(req, video->keyframes, gop, &keyframe))
        return false;
    *out = keyframe.frame == frame;
    return true;
}

/* An entry whose frame and position disagree counts frames differently from the tables. */
static bool gop_start(struct request *req, const struct video *video, int64_t gop, bool checked,
                      int64_t *frame)
{
    struct keyframe stored, found;
    if (!keyframes_get(req, video->keyframes, gop, &stored))
        return false;
    *frame = stored.frame;
    if (!video->stored || (!checked && stored.frame < video_frame_count(video)))
        return true;
    return video_keyframe_of_tables(video, stored.frame, &found, &req->error) &&
           (video->map || found.position == stored.position ||
            error_set(
                &req->error, EDAMAGED, "keyframe index: frame %lld lies at byte %lld, not %lld",
                (long long)stored.frame, (long long)found.position, (long long)stored.position));
}

int64_t video_gop_count(const struct video *video)
{
    return video->keyframes->count;
}

bool video_gop(struct request *req, const struct video *video, int64_t gop, struct frames *out)
{
    out->end = video_frame_count(video);
    return gop_start(req, video, gop, true, &out->first) &&
           (gop + 1 == video_gop_count(video) || gop_start(req, video, gop + 1, false, &out->end));
}

struct owned_list {
    struct gop_list list;
    struct keyframes *index;
    struct video *video;
};

static void destroy_list(void *value)
{
    struct owned_list *owned = value;
    keyframes_free(owned->index);
    cache_release(owned->video);
    free(owned);
}

static void *load_stored(struct request *req, void *context)
{
    const struct video_location *place = context;
    struct owned_list *owned = allocate(1, sizeof *owned, &req->error);
    if (!owned)
        return NULL;
    owned->list.keyframes = owned->index = index_open(req, &place->index, place->bytes.length);
    if (!owned->index && req->error.code != EREFUSED) {
        free(owned);
        return NULL;
    }
    if (!owned->index)
        log_warning(&place->index.source->io->log, "%s: %s; using the sample tables instead",
                    place->index.source->name, req->error.text);
    owned->list.cached.cost = sizeof *owned + (owned->index ? owned->index->heap : 0);
    return owned;
}

static void *load_scanned(struct request *req, void *context)
{
    struct owned_list *owned = allocate(1, sizeof *owned, &req->error);
    if (!owned || !(owned->video = video_open(req, context))) {
        free(owned);
        return NULL;
    }
    owned->list =
        (struct gop_list){.cached.cost = sizeof *owned, .keyframes = owned->video->keyframes};
    return owned;
}

static struct gop_list *get_list(struct request *req, const struct cache_kind *kind,
                                 struct video_location place)
{
    struct cache_key key = {
        kind, place.bytes.source->id, {place.bytes.offset, place.bytes.length, place.index.offset}};
    return cache_get(req, place.bytes.source->io->cache, &key, &place);
}

struct gop_list *stored_index_open(struct request *req, const struct video_location *place)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_stored, destroy_list};
    return get_list(req, &kind, *place);
}

struct gop_list *gop_list_open(struct request *req, const struct video_location *place)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_scanned, destroy_list};
    struct gop_list *list = NULL;
    if (place->index.length && (!(list = stored_index_open(req, place)) || list->keyframes))
        return list;
    cache_release(list);
    /* Kept in the cache, it would only hold on to its video. */
    if ((list = get_list(req, &kind, *place)))
        cache_forget(list);
    return list;
}
