#include "core/video/random_access.h"

#include "core/video/gops.h"
#include "core/video/open_video.h"
#include "core/video/packet_headers.h"
#include "core/video/presentation.h"

enum { SPARE_ROOM = 256 };

static const struct nal_config *nal_of(const struct video *video, int64_t sync)
{
    return video_nal(video, track_sync_codec(video->track, sync));
}

static bool same_codec(const struct video *video, int64_t sync, int64_t other)
{
    return track_sync_codec(video->track, sync) == track_sync_codec(video->track, other);
}

/* Whether a packet stands in front of the selection's sync packet. */
static bool has_primer(const struct video *video, const struct selection *selection)
{
    return selection->first < track_sync(video->track, selection->sync);
}

/* Where frame_num has wrapped to 0, FFmpeg sees no gap, invents no reference picture and drops the
 * first slice, so that part of the picture is never refreshed. The packet before gives it one. */
static void take_primer(const struct video *video, struct selection *selection)
{
    if (!same_codec(video, selection->sync - 1, selection->sync))
        return;
    selection->first--;
    selection->floor = selection->first;
}

bool video_select(struct request *req, const struct video *video, struct frames frames,
                  struct selection *out)
{
    if (frames.first < 0 || frames.first >= frames.end || frames.end > video_frame_count(video))
        return error_set(&req->error, ENOENT, "the video has frames 0 to %lld",
                         (long long)video_frame_count(video) - 1);
    int64_t edit_end = edits_end_of(&video->edits, frames.first);
    if (frames.end > edit_end)
        return error_set(&req->error, EREFUSED,
                         "its edit list jumps at frame %lld, and no cut can cross that; take the "
                         "parts on either side, or decoded frames",
                         (long long)edit_end);
    int64_t start = edits_display_index(&video->edits, frames.first);
    *out = selection_of(&video->order, (struct range){start, start + frames.end - frames.first});
    /* A refresh is complete when the next one starts. With B-frames, decoders take longer to trust
     * it, so only a true keyframe will do. */
    for (bool stepped = false; out->sync > 0; stepped = true) {
        bool keyframe;
        if (!video_is_keyframe(req, video, out->first, &keyframe))
            return false;
        if (keyframe)
            break;
        if (stepped && !video->order.moves && !video->false_marks) {
            take_primer(video, out);
            break;
        }
        selection_start_at(&video->order, out, out->sync - 1);
    }
    return true;
}

bool video_may_refresh(const struct video *video)
{
    return video->may_refresh;
}

int64_t random_access_room(const struct video *video, const struct selection *selection)
{
    const struct nal_config *nal = nal_of(video, selection->sync);
    if (nal->codec == NAL_NONE || selection->sync == 0)
        return 0;
    return (int64_t)(nal->sets_size + video->x264_note.size) + SPARE_ROOM;
}

static bool put_sets_of(struct request *req, struct video *video, int64_t sync, struct buffer *out)
{
    struct buffer bytes = {0};
    struct nal_head head;
    int64_t packet = track_sync(video->track, sync);
    bool ok = packet_headers_read(req, video, &hint_metadata, packet, &bytes, &head);
    if (ok)
        nal_put_sets(nal_of(video, sync), buffer_cursor(&bytes), out);
    buffer_free(&bytes);
    return ok;
}

/* Looks at a sync packet on the way back from `from`. The further the search has come, the further
 * it will probably go, so the more earlier ones are read along with it. */
static bool look_back_at(struct request *req, struct video *video, int64_t from, int64_t sync,
                         enum sync_sets *out)
{
    if (!packet_headers_is_noted(video, sync)) {
        int64_t batch = max64(packet_headers_at_once(video), from - sync);
        struct range syncs = {clamp64(video->bare_syncs, sync + 1 - batch, sync), sync + 1};
        if (!packet_headers_note_syncs(req, video, syncs))
            return false;
    }
    return packet_headers_sync_sets(req, video, sync, out);
}

/* The sync packets whose parameter sets are in force, or -1. */
struct set_carriers {
    int64_t all, pps; /* the second is the later one, and has no SPS */
};

/* Sets change only at an IDR, and most videos never carry any. So where a search costs requests and
 * nothing hints at sets, a bare IDR ends it. */
static bool find_carriers(struct request *req, struct video *video, int64_t sync,
                          struct set_carriers *out)
{
    *out = (struct set_carriers){-1, -1};
    int64_t bare = video->bare_syncs, since = sync - 1;
    for (; since >= bare && same_codec(video, since, sync); since--) {
        enum sync_sets sets;
        if (!look_back_at(req, video, sync, since, &sets))
            return false;
        if (sets == SETS_FOREIGN)
            out->all = since;
        if (sets == SETS_FOREIGN_PPS && out->pps < 0)
            out->pps = since;
        if (sets == SETS_FOREIGN || sets == SETS_STORED ||
            (sets == SETS_NONE_AT_IDR && !video->sets_may_hide))
            return true;
    }
    /* If another search has come further meanwhile, this only loses what it found. */
    if (since < bare && out->pps < 0 && sync > bare)
        video->bare_syncs = sync;
    return true;
}

/* Appends the parameter sets in force at a sync packet that has none. */
static bool carry_sets(struct request *req, struct video *video, int64_t sync, struct buffer *out)
{
    struct set_carriers carriers;
    if (!find_carriers(req, video, sync, &carriers))
        return false;
    if (carriers.all >= 0) {
        if (!put_sets_of(req, video, carriers.all, out))
            return false;
    }
    return carriers.pps < 0 || put_sets_of(req, video, carriers.pps, out);
}

static bool is_of_age(const struct video *video, int64_t sync, int64_t since,
                      const struct nal_head *head)
{
    const struct track *track = video->track;
    int64_t frames = order_display_index(&video->order, track_sync(track, sync)) -
                     order_display_index(&video->order, track_sync(track, since));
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
    for (int64_t since = sync - 1; since > 0 && same_codec(video, since, sync); since--) {
        if (!is_of_age(video, sync, since, head))
            continue;
        enum sync_sets sets;
        if (!packet_headers_sync_sets(req, video, since, &sets))
            return false;
        if (sets == SETS_FOREIGN || sets == SETS_FOREIGN_PPS)
            return put_sets_of(req, video, since, out);
        if (sets != SETS_NONE)
            return true;
    }
    return carry_sets(req, video, sync, out);
}

static bool inherit_sets(struct request *req, struct video *video, int64_t sync,
                         const struct nal_head *head, struct buffer *out)
{
    /* A scan puts the sets in force in front of every keyframe. */
    if (head->has_sps || video->track->scanned || (head->idr && !video->sets_may_hide))
        return true;
    if (video->starts_with_idr && !video->sets_may_hide)
        return carry_sets_by_age(req, video, sync, head, out);
    return carry_sets(req, video, sync, out);
}

/* Whether a refresh that starts with `head` has the reference picture that take_primer is for. */
static bool is_primed(struct request *req, struct video *video, const struct read_hint *hint,
                      const struct selection *selection, const struct nal_head *head, bool *primed)
{
    *primed = head->frame_num != 0 || selection->sync == 0;
    if (*primed || !has_primer(video, selection))
        return true;
    struct nal_head primer;
    if (!packet_headers_read(req, video, hint, selection->first, NULL, &primer))
        return false;
    *primed = primer.reference;
    return true;
}

static bool find_usable(struct request *req, struct video *video, const struct read_hint *hint,
                        const struct selection *selection, const struct nal_head *head,
                        struct random_access *out)
{
    out->idr = head->idr;
    out->usable = head->entry;
    if (head->idr || head->recovery <= 0)
        return true;
    bool primed;
    if (!is_primed(req, video, hint, selection, head, &primed))
        return false;
    if (!presentation_first_whole(req, video, hint, track_sync(video->track, selection->sync), head,
                                  selection->last, &out->whole_from))
        return false;
    out->usable = primed && out->whole_from <= selection->wanted.start;
    return true;
}

/* `bytes` and `head` are those of the selection's sync packet. */
static bool put_prefix(struct request *req, struct video *video, const struct selection *selection,
                       struct cursor bytes, const struct nal_head *head, struct buffer *out)
{
    const struct nal_config *nal = nal_of(video, selection->sync);
    /* A primer comes before the units that its sync packet carries. */
    bool primer = has_primer(video, selection);
    if (primer && head->foreign_sets)
        nal_put_sets(nal, bytes, out);
    if (!inherit_sets(req, video, selection->sync, head, out))
        return false;
    if (nal->needs_x264_note && (primer || !head->x264_note.left) && video->x264_note.size &&
        nal->length_size == nal_of(video, 0)->length_size)
        buffer_put(out, video->x264_note.data, video->x264_note.size);
    return buffer_check(out, &req->error);
}

static bool read_start(struct request *req, struct video *video, const struct read_hint *hint,
                       const struct selection *selection, struct buffer *bytes,
                       struct random_access *out)
{
    struct nal_head head;
    if (!packet_headers_read(req, video, hint, track_sync(video->track, selection->sync), bytes,
                             &head))
        return false;
    if (!find_usable(req, video, hint, selection, &head, out))
        return false;
    if (!out->usable || selection->sync == 0)
        return true;
    return put_prefix(req, video, selection, buffer_cursor(bytes), &head, &out->prefix);
}

/* For codecs without NAL units. A scan has asked each packet, and at the first mark a decoder does
 * what it does with the whole video. */
static bool test_start(struct request *req, struct video *video, const struct read_hint *hint,
                       const struct selection *selection, struct random_access *out)
{
    if (video->track->scanned || selection->sync == 0)
        return true;
    enum entry entry;
    if (!packet_headers_entry(req, video, hint, selection->first, &entry))
        return false;
    out->usable = entry != ENTRY_NO;
    return true;
}

/* `gopfs pack` lists a keyframe among the index's metadata if later ones need its sets. */
static bool index_names_carrier(const struct video *video)
{
    const struct track *track = video->track;
    const struct keyframes *index = video->keyframes;
    for (size_t i = 0; i < index->metadata_count; i++) {
        int64_t start = index->metadata[i].start, sync;
        FIND_FIRST(sync, 1, track->sync_count, track_position(track, at) >= start);
        if (sync < track->sync_count && track_position(track, sync) == start)
            return true;
    }
    return false;
}

void random_access_prepare(struct video *video)
{
    /* With several edits a packed video has no index that could name a carrier. */
    bool unindexable = video->location.number >= 0 && video->edits.count > 1;
    video->sets_may_hide = video->starts_with_sps || unindexable ||
                           packet_headers_are_cheap(video) || index_names_carrier(video);
}

bool random_access_read(struct request *req, struct video *video, const struct read_hint *hint,
                        const struct selection *selection, struct random_access *out)
{
    *out = (struct random_access){.usable = true, .whole_from = selection->floor};
    if (nal_of(video, selection->sync)->codec == NAL_NONE)
        return test_start(req, video, hint, selection, out);
    struct buffer bytes = {0};
    bool ok = read_start(req, video, hint, selection, &bytes, out);
    buffer_free(&bytes);
    return ok;
}

/* With nothing reordered, a display index is a packet. */
static bool ends_inside_gop(const struct video *video, int64_t end)
{
    const struct track *track = video->track;
    return video->order_unproven && end < track->count && !track_is_sync(track, end);
}

int64_t random_access_last_needed(const struct video *video, const struct selection *selection)
{
    return selection->last + ends_inside_gop(video, selection->last + 1);
}

/* A cut between two packets is right if nothing from their keyframe up to the second goes back.
 * At an IDR it always is; any other keyframe may have leading pictures. */
bool random_access_check_order(struct request *req, struct video *video,
                               const struct read_hint *hint, const struct selection *selection,
                               bool idr)
{
    if (!video->order_unproven)
        return true;
    const struct track *track = video->track;
    int64_t start = selection->wanted.start, end = selection->wanted.end;
    if (start == selection->first && !idr && ends_inside_gop(video, start + 1))
        start++;
    if (ends_inside_gop(video, end)) {
        int64_t sync = track_sync(track, max64(track_sync_before(track, end), 0));
        if (!packet_headers_check_order(req, video, hint, sync, end))
            return false;
        if (sync == selection->first)
            return true;
    }
    if (start == selection->first)
        return true;
    return packet_headers_check_order(req, video, hint, selection->first, start);
}
