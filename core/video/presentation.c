#include "core/video/presentation.h"

#include "core/base/text.h"
#include "core/container/edit_list.h"
#include "core/video/open_video.h"
#include "core/video/packet_headers.h"

enum { ORDER_PROBE_PACKETS = 12, ORDER_PROBE_BYTES = 512 << 10 };

static int count_waiting(const struct presentation *presentation, int64_t after)
{
    int count = 0;
    for (int64_t i = 0; i < min64(presentation->waiting_count, PRESENTATION_MOST_WAITING); i++)
        count += presentation->waiting[i] > after;
    return count;
}

/* An intra refresh counts reference pictures. A keyframe ends it early. */
static struct presentation_step recover(struct presentation *presentation,
                                        const struct packet_facts *facts, int64_t time, bool hidden)
{
    bool complete = presentation->references_left == 0 && (facts->reference || facts->entry);
    if (!complete && !facts->keyframe) {
        presentation->references_left -= facts->reference;
        if (!hidden)
            presentation->waiting[presentation->waiting_count++ % PRESENTATION_MOST_WAITING] = time;
        return (struct presentation_step){.whole = false};
    }
    presentation->stage = PRESENTATION_SHOWING;
    presentation->least = facts->idr ? INT64_MIN : time;
    return (struct presentation_step){
        .whole = true, .earlier = facts->keyframe ? 0 : count_waiting(presentation, time)};
}

struct presentation_step presentation_add(struct presentation *presentation,
                                          const struct packet_facts *facts, int64_t time,
                                          bool hidden)
{
    if (presentation->stage == PRESENTATION_SHOWING) {
        if (facts->entry)
            presentation->least = INT64_MIN;
        return (struct presentation_step){.whole = time == AV_NOPTS_VALUE ||
                                                   time >= presentation->least};
    }
    if (presentation->stage == PRESENTATION_BEFORE_ENTRY) {
        if (!facts->entry)
            return (struct presentation_step){.whole = false};
        presentation->stage = PRESENTATION_RECOVERING;
        presentation->references_left = facts->recovery;
    }
    return recover(presentation, facts, time, hidden);
}

static struct packet_facts facts_of(const struct video *video, int64_t number,
                                    const struct nal_head *head)
{
    struct packet packet = video_packet(video, number);
    return (struct packet_facts){
        .entry = packet.sync && head->entry,
        .keyframe = nal_is_keyframe(video_nal(video, packet.codec), head),
        .idr = head->idr,
        .reference = head->reference,
        .recovery = head->idr || head->recovery < 0 ? 0 : head->recovery,
    };
}

bool presentation_first_whole(struct request *req, struct video *video,
                              const struct read_hint *hint, int64_t first,
                              const struct nal_head *head, int64_t last, int64_t *out)
{
    struct presentation presentation = {0};
    struct packet_facts facts = facts_of(video, first, head);
    /* The container is believed here. What starts at a false keyframe is refused when it is cut. */
    facts.entry = true;
    for (int64_t number = first;; number++) {
        int64_t index = order_display_index(&video->order, number);
        if (presentation_add(&presentation, &facts, index, false).whole) {
            /* Leading pictures take the display indexes from their keyframe's number on. */
            *out = max64(presentation.least, min64(index, number));
            return true;
        }
        if (number >= last) {
            *out = INT64_MAX;
            return true;
        }
        if (!request_check(req))
            return false;
        struct nal_head next;
        if (!packet_headers_read(req, video, hint, number + 1, NULL, &next))
            return false;
        facts = facts_of(video, number + 1, &next);
    }
}

static bool refuse_lone_fields(struct request *req, struct video *video, const struct packet *first,
                               struct buffer *bytes)
{
    buffer_clear(bytes);
    if (!video_read_packet(req, video, &hint_metadata, first, INT64_MAX, bytes))
        return false;
    if (nal_is_lone_field(video_nal(video, first->codec), buffer_cursor(bytes)))
        return error_set(&req->error, EREFUSED,
                         "each field of its interlaced frames is a sample of its own; re-encode it "
                         "with `gopfs rewrite`");
    return true;
}

/* Notes in the video what the head of its first sync packet says. */
static bool read_first_head(struct request *req, struct video *video, const struct packet *first,
                            struct cursor at_hand, struct buffer *bytes, struct nal_head *head)
{
    const struct nal_config *nal = video_nal(video, first->codec);
    *head = (struct nal_head){0};
    if (nal->codec == NAL_NONE)
        return true;
    *head = nal_head_parse(nal, at_hand);
    if (!head->found) {
        if (!packet_headers_read(req, video, &hint_metadata, first->number, bytes, head))
            return false;
    }
    video->starts_with_idr = head->idr;
    video->starts_with_sps = head->has_sps;
    video->may_refresh = !head->idr && head->recovery > 0;
    if (nal->needs_x264_note)
        buffer_put(&video->x264_note, head->x264_note.data, head->x264_note.left);
    if (!buffer_check(&video->x264_note, &req->error))
        return false;
    if (head->field)
        return refuse_lone_fields(req, video, first, bytes);
    return true;
}

/* Finds the lowest display index that a decoder makes of the whole track. */
static bool find_first_whole(struct request *req, struct video *video, int64_t first,
                             const struct nal_head *head, int64_t *out)
{
    if (!video->may_refresh)
        return presentation_first_whole(req, video, &hint_metadata, first, head, first, out);
    int64_t longest = (int64_t)head->recovery * (video->order.reach + 1) * 2;
    int64_t last = min64(first + longest, video->track->count - 1);
    struct read_hint hint = video_hint(video, first, last);
    return presentation_first_whole(req, video, &hint, first, head, last, out);
}

static bool apply_edit(struct video *video, int64_t first_whole, struct error *err)
{
    const struct track *track = video->track;
    if (!edits_build(&video->order, first_whole, &video->edits, err))
        return false;
    video->shown = video->edits.cover;
    video->first_pts = edits_time(&video->edits, 0);
    int64_t start = order_from_time(&video->order, track->ops->edit(track).start);
    if (!track->clock.from_edit)
        video->pts_origin = track->clock.origin;
    else if (edit_list_count(track) > 1)
        video->pts_origin = video->first_pts;
    else
        video->pts_origin = order_pts(&video->order, start);
    return true;
}

bool presentation_find_frames(struct request *req, struct video *video, struct cursor first_bytes)
{
    struct packet first = video_packet(video, track_sync(video->track, 0));
    assert((int64_t)first_bytes.left <= first.size);
    struct buffer bytes = {0};
    struct nal_head head;
    int64_t first_whole;
    bool ok = false;
    if (!read_first_head(req, video, &first, first_bytes, &bytes, &head))
        goto done;
    if (!find_first_whole(req, video, first.number, &head, &first_whole))
        goto done;
    ok = apply_edit(video, first_whole, &req->error);

done:
    buffer_free(&bytes);
    return ok;
}

static int64_t last_to_probe(const struct track *track, int64_t first)
{
    int64_t last = first, bytes = 0;
    for (; last + 1 < min64(first + ORDER_PROBE_PACKETS, track->count); last++) {
        bytes += track_size(track, last);
        if (bytes >= ORDER_PROBE_BYTES)
            break;
    }
    return last;
}

/* Headers that promise reordering are put to the test now. Where they say nothing, each cut that
 * depends on the order tests its own packets. */
bool presentation_test_order(struct request *req, struct video *video)
{
    const struct track *track = video->track;
    const struct nal_config *nal = video_nal(video, track_sync_codec(track, 0));
    const char *codec = video->picture.codec;
    bool mpeg =
        text_is(codec, "mpeg4") || text_is(codec, "mpeg2video") || text_is(codec, "mpeg1video");
    bool may_reorder = mpeg || (nal->codec != NAL_NONE && nal->sps.reorder != REORDER_NEVER);
    video->order_unproven = may_reorder && !video->order.moves && !track_is_all_sync(track);
    if (!video->order_unproven || !(mpeg || nal->sps.reorder == REORDER_DECLARED))
        return true;
    int64_t first = track_sync(track, 0);
    int64_t last = last_to_probe(track, first);
    if (last == first)
        return true;
    struct read_hint hint = video_hint(video, first, last);
    hint.next = -1;
    return packet_headers_check_order(req, video, &hint, first, last);
}
