#include "core/video/presentation.h"

#include "core/container/edit_list.h"
#include "core/video/open_video.h"
#include "core/video/packet_headers.h"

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

/* The leading pictures of a closed GOP are shown, as those of an IDR are. */
static bool read_gop_header(struct request *req, struct video *video, const struct packet *first,
                            struct buffer *bytes, struct nal_head *head)
{
    bool mpeg2 =
        video->codec_id == AV_CODEC_ID_MPEG1VIDEO || video->codec_id == AV_CODEC_ID_MPEG2VIDEO;
    if (!mpeg2 || order_display_index(&video->order, first->number) == first->number)
        return true;
    if (!video_read_packet(req, video, &hint_metadata, first, PACKET_HEAD_SIZE, bytes))
        return false;
    head->idr = entry_starts_closed_gop(buffer_cursor(bytes));
    return true;
}

/* Notes in the video what the head of its first sync packet says. */
static bool read_first_head(struct request *req, struct video *video, const struct packet *first,
                            struct cursor at_hand, struct buffer *bytes, struct nal_head *head)
{
    const struct nal_config *nal = video_nal(video, first->codec);
    *head = (struct nal_head){0};
    if (nal->codec == NAL_NONE)
        return read_gop_header(req, video, first, bytes, head);
    *head = nal_head_parse(nal, at_hand);
    if (!head->found) {
        if (!packet_headers_read(req, video, &hint_metadata, first->number, bytes, head))
            return false;
    }
    if (head->found && !head->entry && !video->track->scanned)
        return error_set(&req->error, EREFUSED, "its first keyframe is none");
    if (!head->found && !video->track->scanned && nal_lacks_picture(nal, buffer_cursor(bytes)))
        return error_set(&req->error, EREFUSED, "its first keyframe has no picture");
    video->starts_with_field = head->field;
    video->starts_with_idr = head->idr;
    video->starts_with_sps = head->has_sps;
    video->may_refresh = !head->idr && head->recovery > 0;
    if (nal->needs_x264_note)
        buffer_put(&video->x264_note, head->x264_note.data, head->x264_note.left);
    return buffer_check(&video->x264_note, &req->error);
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
