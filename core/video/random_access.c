#include "core/video/random_access.h"

#include "core/video/payload.h"

enum { SPARE_ROOM = 256, PARALLEL_PROBES = 16 };

enum sync_note { NOTE_UNKNOWN, NOTE_BARE, NOTE_BARE_IDR, NOTE_STORED_SETS, NOTE_FOREIGN_SETS };

static int64_t description_of(const struct video *video, int64_t sync)
{
    const struct samples *samples = video_samples(video);
    if (video->movie.video.description_count == 1)
        return 0;
    return samples_at(samples, samples_sync(samples, sync)).description;
}

/* Where frame_num has wrapped to 0, FFmpeg sees no gap, invents no reference picture and drops the
 * first slice, so that part of the picture is never refreshed. The sample before gives it one. */
static void take_primer(const struct video *video, struct selection *selection)
{
    if (description_of(video, selection->sync - 1) == description_of(video, selection->sync))
        selection->floor = --selection->first;
}

bool start_select(struct request *req, const struct video *video, struct frames frames,
                  struct selection *out)
{
    if (frames.first < 0 || frames.first >= frames.end || frames.end > video_frame_count(video))
        return error_set(&req->error, ENOENT, "the video has frames 0 to %lld",
                         (long long)video_frame_count(video) - 1);
    *out = selection_of(&video->order, (struct range){video->shown.start + frames.first,
                                                      video->shown.start + frames.end});
    /* A refresh is complete when the next one starts. With B-frames, decoders take longer to trust
     * it, so only a true keyframe will do. */
    for (bool keyframe, stepped = false; out->sync > 0; stepped = true) {
        if (!video_is_keyframe(req, video, out->first, &keyframe))
            return false;
        if (keyframe)
            break;
        if (stepped && !video->order.moves) {
            take_primer(video, out);
            break;
        }
        selection_start_at(&video->order, out, out->sync - 1);
    }
    return true;
}

int64_t start_room(const struct video *video, const struct selection *selection)
{
    const struct nal_config *nal = video_nal(video, description_of(video, selection->sync));
    if (nal->codec == NAL_NONE || selection->sync == 0)
        return 0;
    return (int64_t)(nal->sets_size + video->x264_note.size) + SPARE_ROOM;
}

struct lookback {
    struct video *video;
    int64_t from; /* the latest sync sample of those to read */
};

static bool take_note(struct request *req, void *context, int64_t back)
{
    const struct lookback *lookback = context;
    struct video *video = lookback->video;
    int64_t sync = lookback->from - back;
    if (video->sync_notes[sync] != NOTE_UNKNOWN)
        return true;
    struct buffer bytes = {0};
    struct nal_head head;
    bool ok = request_check(req) &&
              payload_read_head(req, video, NULL, samples_sync(video_samples(video), sync), &bytes,
                                &head);
    if (ok && head.has_sps)
        video->sync_notes[sync] = head.foreign_sets ? NOTE_FOREIGN_SETS : NOTE_STORED_SETS;
    else if (ok)
        video->sync_notes[sync] = head.idr ? NOTE_BARE_IDR : NOTE_BARE;
    buffer_free(&bytes);
    return ok;
}

static bool put_sets_of(struct request *req, struct video *video, int64_t sync, struct buffer *out)
{
    struct buffer bytes = {0};
    struct nal_head head;
    bool ok = payload_read_head(req, video, NULL, samples_sync(video_samples(video), sync), &bytes,
                                &head);
    if (ok)
        nal_put_sets(video_nal(video, description_of(video, sync)), buffer_cursor(&bytes), out);
    buffer_free(&bytes);
    return ok;
}

/* Finds the parameter sets in force at a sync sample that has none: those of the latest one that
 * has. They change only at an IDR, and most videos never carry any, so a bare IDR ends the search
 * unless the video starts with sets of its own. */
static bool carry_sets(struct request *req, struct video *video, int64_t sync, struct buffer *out)
{
    int64_t description = description_of(video, sync);
    int batch = video->media.source->remote ? PARALLEL_PROBES : 1;
    while (--sync >= 0 && description_of(video, sync) == description) {
        struct lookback lookback = {video, sync};
        struct parallel_loop loop = {min64(batch, sync + 1), batch, &lookback, take_note};
        if (video->sync_notes[sync] == NOTE_UNKNOWN && !parallel_run(req, &loop))
            return false;
        enum sync_note note = video->sync_notes[sync];
        if (note == NOTE_FOREIGN_SETS)
            return put_sets_of(req, video, sync, out);
        if (note == NOTE_STORED_SETS || (note == NOTE_BARE_IDR && !video->starts_with_sps))
            break;
    }
    return true;
}

static bool is_of_age(const struct video *video, int64_t sync, int64_t since,
                      const struct nal_head *head)
{
    const struct samples *samples = video_samples(video);
    int64_t frames = order_display_index(&video->order, samples_sync(samples, sync)) -
                     order_display_index(&video->order, samples_sync(samples, since));
    return head->age_period > 1 && frames % head->age_period == head->age;
}

/* Each keyframe that is looked at costs a remote video a request, and an open-GOP encode has but
 * one IDR. So there the picture order count says which keyframes can be the last IDR, and only
 * those are read. If the first can, the video is taken to be one encode. */
static bool carry_sets_by_age(struct request *req, struct video *video, int64_t sync,
                              const struct nal_head *head, struct buffer *out)
{
    if (is_of_age(video, sync, 0, head))
        return true;
    int64_t description = description_of(video, sync);
    for (int64_t since = sync - 1; since > 0 && description_of(video, since) == description;
         since--) {
        if (!is_of_age(video, sync, since, head))
            continue;
        if (!take_note(req, &(struct lookback){video, since}, 0))
            return false;
        enum sync_note note = video->sync_notes[since];
        if (note != NOTE_BARE)
            return note != NOTE_FOREIGN_SETS || put_sets_of(req, video, since, out);
    }
    return carry_sets(req, video, sync, out);
}

static bool inherit_sets(struct request *req, struct video *video, int64_t sync,
                         const struct nal_head *head, struct buffer *out)
{
    if (head->has_sps || !video->sync_notes || (head->idr && !video->starts_with_sps))
        return true;
    bool thrifty = video->media.source->remote && video->starts_with_idr && !video->starts_with_sps;
    return thrifty ? carry_sets_by_age(req, video, sync, head, out)
                   : carry_sets(req, video, sync, out);
}

static bool is_primed(struct request *req, struct video *video, const struct fetch_plan *plan,
                      const struct selection *selection, bool *primed)
{
    struct buffer bytes = {0};
    struct nal_head head = {0};
    bool ok = selection->first == samples_sync(video_samples(video), selection->sync) ||
              payload_read_head(req, video, plan, selection->first, &bytes, &head);
    *primed = head.reference;
    buffer_free(&bytes);
    return ok;
}

static bool judge_start(struct request *req, struct video *video, const struct fetch_plan *plan,
                        const struct selection *selection, const struct nal_head *head,
                        struct start *out)
{
    out->idr = head->idr;
    out->usable = head->entry;
    if (head->idr || head->recovery <= 0)
        return true;
    int64_t whole;
    bool primed = head->frame_num != 0 || selection->sync == 0;
    if ((!primed && !is_primed(req, video, plan, selection, &primed)) ||
        !payload_find_recovery(req, video, plan,
                               samples_sync(video_samples(video), selection->sync), head->recovery,
                               selection->last, &whole))
        return false;
    out->whole_from =
        whole > selection->last ? INT64_MAX : order_display_index(&video->order, whole);
    out->usable = primed && out->whole_from <= selection->wanted.start;
    return true;
}

bool start_read(struct request *req, struct video *video, const struct fetch_plan *plan,
                const struct selection *selection, struct start *out)
{
    *out = (struct start){.usable = true, .whole_from = selection->floor};
    const struct nal_config *nal = video_nal(video, description_of(video, selection->sync));
    if (nal->codec == NAL_NONE)
        return true;
    struct buffer bytes = {0};
    struct nal_head head;
    int64_t sync_sample = samples_sync(video_samples(video), selection->sync);
    bool ok = payload_read_head(req, video, plan, sync_sample, &bytes, &head) &&
              judge_start(req, video, plan, selection, &head, out);
    if (ok && out->usable && selection->sync > 0) {
        /* A primer comes before the sets that its sync sample carries. */
        if (selection->first < sync_sample && head.foreign_sets)
            nal_put_sets(nal, buffer_cursor(&bytes), &out->prefix);
        ok = inherit_sets(req, video, selection->sync, &head, &out->prefix);
        if (nal->needs_x264_note && (!head.x264_note.left || selection->first < sync_sample) &&
            video->x264_note.size &&
            nal->length_size == video_nal(video, description_of(video, 0))->length_size)
            buffer_put(&out->prefix, video->x264_note.data, video->x264_note.size);
    }
    buffer_free(&bytes);
    return ok && buffer_check(&out->prefix, &req->error);
}

/* With nothing reordered, a rank is a sample. */
static bool ends_inside_gop(const struct video *video, int64_t end)
{
    const struct samples *samples = video_samples(video);
    return video->order_unproven && end < samples->count && !samples_is_sync(samples, end);
}

int64_t start_last_needed(const struct video *video, const struct selection *selection)
{
    return selection->last + ends_inside_gop(video, selection->last + 1);
}

/* A cut between two samples is right if nothing from their keyframe up to the second goes back.
 * At an IDR it always is; any other keyframe may have leading pictures. */
bool start_check_order(struct request *req, struct video *video, const struct fetch_plan *plan,
                       const struct selection *selection, bool idr)
{
    if (!video->order_unproven)
        return true;
    const struct samples *samples = video_samples(video);
    int64_t start = selection->wanted.start, end = selection->wanted.end;
    if (start == selection->first && !idr && ends_inside_gop(video, start + 1))
        start++;
    if (ends_inside_gop(video, end)) {
        int64_t sync = samples_sync(samples, max64(samples_sync_before(samples, end), 0));
        if (!payload_check_order(req, video, plan, sync, end))
            return false;
        if (sync == selection->first)
            return true;
    }
    return start == selection->first ||
           payload_check_order(req, video, plan, selection->first, start);
}
