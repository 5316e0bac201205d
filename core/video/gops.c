#include "core/video/gops.h"

#include "core/base/pool.h"
#include "core/video/marks.h"
#include "core/video/open_video.h"
#include "core/video/packet_headers.h"
#include "core/video/selection.h"
#include "core/video/times.h"

#include <stdlib.h>

static int64_t index_of_sync(const struct video *video, int64_t sync)
{
    return order_display_index(&video->order, track_sync(video->track, sync));
}

static struct keyframe keyframe_of(const struct video *video, int64_t display_index, int64_t sync)
{
    return (struct keyframe){.frame = display_index - video->shown.start,
                             .pts = video_pts(video, order_pts(&video->order, display_index)),
                             .position = track_position(video->track, sync)};
}

static int64_t sync_of_gop(const struct track_keyframes *syncs, int64_t gop)
{
    gop -= syncs->lead_in;
    return syncs->chosen ? syncs->chosen[gop] : syncs->first_sync + gop;
}

static bool syncs_get(struct request *req, const struct keyframes *index, int64_t gop,
                      struct keyframe *out)
{
    (void)req;
    const struct track_keyframes *syncs = (const struct track_keyframes *)index;
    const struct video *video = syncs->video;
    if (gop == 0 && syncs->lead_in) {
        struct range first = {video->shown.start, video->shown.start + 1};
        *out = keyframe_of(video, first.start, selection_of(&video->order, first).sync);
    } else {
        int64_t sync = sync_of_gop(syncs, gop);
        *out = keyframe_of(video, index_of_sync(video, sync), sync);
    }
    return true;
}

static bool syncs_before(struct request *req, const struct keyframes *index, int64_t frame,
                         int64_t *gop)
{
    (void)req;
    const struct track_keyframes *syncs = (const struct track_keyframes *)index;
    const struct video *video = syncs->video;
    int64_t after;
    FIND_FIRST(after, 1, index->count,
               index_of_sync(video, sync_of_gop(syncs, at)) - video->shown.start > frame);
    *gop = after - 1;
    return true;
}

static struct range shown_syncs(const struct video *video)
{
    int64_t count = video->track->sync_count, first, end;
    FIND_FIRST(first, 0, count, index_of_sync(video, at) >= video->shown.start);
    FIND_FIRST(end, first, count, index_of_sync(video, at) >= video->shown.end);
    return (struct range){first, end};
}

/* Takes over `chosen`. If that is NULL, every sync packet that is shown is a keyframe. */
static void use_syncs(struct video *video, int64_t *chosen, int64_t chosen_count)
{
    static const struct keyframes_provider provider = {.get = syncs_get, .before = syncs_before};
    int64_t count = video->track->sync_count;
    struct range shown = shown_syncs(video);
    struct track_keyframes *syncs = &video->syncs;
    *syncs = (struct track_keyframes){.base = {.provider = &provider,
                                               .count = chosen ? chosen_count : range_length(shown),
                                               .heap = chosen ? (size_t)count * sizeof *chosen : 0},
                                      .video = video,
                                      .first_sync = shown.start,
                                      .chosen = chosen};
    syncs->lead_in =
        !syncs->base.count || index_of_sync(video, sync_of_gop(syncs, 0)) != video->shown.start;
    syncs->base.count += syncs->lead_in;
    video->keyframes = &syncs->base;
}

static int64_t distance_back(const struct track *track, int64_t sync)
{
    return track_sync(track, sync) - (sync ? track_sync(track, sync - 1) : 0);
}

struct keyframe_search {
    struct video *video;
    int64_t period;       /* of the intra refresh */
    int64_t *is_keyframe; /* for each sync packet */
};

/* Refreshes start at a fixed period, on frames much like their neighbours. Taking a keyframe for
 * one only joins two GOPs, so just the sync packets that break the pattern are read. */
static bool classify_sync(struct request *req, void *context, int64_t sync)
{
    struct keyframe_search *search = context;
    const struct track *track = search->video->track;
    if (distance_back(track, sync) == search->period &&
        marks_prominence(search->video, track_sync(track, sync)) < 1.5)
        return true;
    enum sync_kind kind;
    if (!packet_headers_sync_kind(req, search->video, sync, &kind))
        return false;
    search->is_keyframe[sync] = kind == SYNC_KEYFRAME;
    return true;
}

static bool choose_keyframes(struct request *req, struct video *video, int64_t refresh)
{
    const struct track *track = video->track;
    /* It holds the answers first, and then the numbers of the keyframes. */
    int64_t *syncs = allocate((size_t)track->sync_count, sizeof *syncs, &req->error);
    if (!syncs)
        return false;
    struct keyframe_search search = {
        .video = video, .period = distance_back(track, refresh), .is_keyframe = syncs};
    struct parallel_loop loop = {.count = track->sync_count,
                                 .threads = packet_headers_at_once(video),
                                 .context = &search,
                                 .work = classify_sync};
    if (!parallel_run(req, &loop)) {
        free(syncs);
        return false;
    }
    int64_t count = 0;
    for (int64_t sync = 0; sync < track->sync_count; sync++) {
        int64_t index = index_of_sync(video, sync);
        if (search.is_keyframe[sync] && index >= video->shown.start && index < video->shown.end)
            syncs[count++] = sync;
    }
    video->may_refresh = true;
    use_syncs(video, syncs, count);
    return true;
}

/* The index was made from all packets, so the marks that it leaves out are no keyframes. */
static bool use_stored(struct request *req, struct video *video, const struct keyframes *stored)
{
    const struct track *track = video->track;
    bool h264 = video->codec_id == AV_CODEC_ID_H264;
    video->keyframes = stored;
    if (stored->count < range_length(shown_syncs(video))) {
        struct marks marks = {.some_false = true};
        if (h264) {
            if (!marks_probe(req, video, &marks))
                return false;
        }
        video->false_marks = marks.some_false;
    }
    video->may_refresh |= video->false_marks ||
                          (h264 && !track_is_all_sync(track) && stored->count != track->sync_count);
    return true;
}

static bool find_in_cover(struct request *req, struct video *video, const struct keyframes *stored)
{
    if (stored)
        return use_stored(req, video, stored);
    struct marks marks;
    if (!marks_probe(req, video, &marks))
        return false;
    video->marks_are_wrong = marks.some_false || marks.some_missing;
    /* No scan can take the place of tables with several edits, so every mark is read. */
    video->false_marks = marks.some_false && video->edits.count > 1;
    if (video->false_marks)
        return choose_keyframes(req, video, 0);
    if (marks.refresh || (video->may_refresh && marks.dullest))
        return choose_keyframes(req, video, marks.dullest);
    use_syncs(video, NULL, 0);
    return true;
}

bool gops_find(struct request *req, struct video *video, const struct keyframes *stored)
{
    if (video->edits.count == 1)
        return find_in_cover(req, video, stored);
    if (!find_in_cover(req, video, NULL))
        return false;
    if (!edits_cut_gops(req, &video->edits, video->keyframes))
        return false;
    video->keyframes = stored ? stored : &video->edits.gops;
    return true;
}

bool video_keyframe_of_track(const struct video *video, int64_t frame, struct keyframe *out,
                             struct error *err)
{
    if (frame < 0 || frame >= video_frame_count(video))
        return error_set(err, EDAMAGED, "keyframe index: it has frame %lld, in a video of %lld",
                         (long long)frame, (long long)video_frame_count(video));
    int64_t index = edits_display_index(&video->edits, frame);
    int64_t packet = order_packet(&video->order, index);
    int64_t sync = track_sync_before(video->track, packet);
    if (sync < 0 || track_sync(video->track, sync) != packet)
        return error_set(err, EDAMAGED, "keyframe index: frame %lld is no sync sample",
                         (long long)frame);
    *out = keyframe_of(video, index, sync);
    out->frame = frame;
    out->pts = video_pts(video, edits_time(&video->edits, frame));
    return true;
}

bool video_is_keyframe(struct request *req, const struct video *video, int64_t packet, bool *out)
{
    if (video->whole)
        video = video->whole;
    *out = !video->may_refresh;
    if (*out)
        return true;
    int64_t frame = order_display_index(&video->order, packet) - video->shown.start;
    if (frame < 0 || (frame == 0 && video->syncs.lead_in))
        return true;
    const struct keyframes *keyframes =
        video->edits.count > 1 ? video->edits.track_gops : video->keyframes;
    int64_t gop;
    if (!keyframes_before(req, keyframes, frame, &gop))
        return false;
    struct keyframe keyframe;
    if (!keyframes_get(req, keyframes, gop, &keyframe))
        return false;
    *out = keyframe.frame == frame;
    return true;
}

/* An entry whose frame and position disagree counts frames differently from the track. */
static bool check_entry(const struct video *video, const struct keyframe *entry, struct error *err)
{
    if (!video->stored)
        return true;
    struct keyframe found;
    if (!video_keyframe_of_track(video, entry->frame, &found, err))
        return false;
    if (video->track->plain_mp4 && found.position != entry->position)
        return error_set(err, EDAMAGED, "keyframe index: frame %lld lies at byte %lld, not %lld",
                         (long long)entry->frame, (long long)found.position,
                         (long long)entry->position);
    return true;
}

int64_t video_gop_count(const struct video *video)
{
    return video->keyframes->count;
}

bool video_gop(struct request *req, const struct video *video, int64_t gop, struct frames *out)
{
    struct keyframe entry;
    if (!keyframes_get(req, video->keyframes, gop, &entry))
        return false;
    if (!check_entry(video, &entry, &req->error))
        return false;
    *out = (struct frames){entry.frame, video_frame_count(video)};
    if (gop + 1 == video_gop_count(video))
        return true;
    /* A wrong entry spoils its own GOP. The one before needs it only to be in range. */
    if (!keyframes_get(req, video->keyframes, gop + 1, &entry))
        return false;
    if (entry.frame >= out->end) {
        if (!check_entry(video, &entry, &req->error))
            return false;
    }
    out->end = entry.frame;
    return true;
}

bool video_gop_of_frame(struct request *req, const struct video *video, int64_t frame, int64_t *gop)
{
    assert(frame >= 0 && frame < video_frame_count(video));
    return keyframes_before(req, video->keyframes, frame, gop);
}
