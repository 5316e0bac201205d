#include "core/decode/decode_target.h"

#include "core/video/packets.h"

#include <assert.h>

/* The rest of a GOP comes with the first of its frames that is wanted, if it is no larger. */
#define CHEAP_REST MIB(1)

int64_t decode_floor(const struct video *video, int64_t frame)
{
    assert(frame >= 0 && frame < video_frame_count(video));
    int64_t index = video_display_index(video, frame);
    return selection_of(video_order(video), (struct range){index, index + 1}).floor;
}

static struct read_hint hint_of_frame(const struct decode_target *target)
{
    const struct video *video = target->video;
    int64_t first = target->selection.first;
    int64_t last = random_access_last_needed(video, &target->selection);
    if (!video_is_remote(video))
        return video_hint(video, first, last);
    /* A leading picture is stored in the next GOP, whose rest is of no use to its own. */
    int64_t end = video_last_before_sync(video, video_may_refresh(video) ? last : first);
    int64_t rest = video_packet(video, end).offset - video_packet(video, last).offset;
    bool whole = end > last && (target->in_order || rest <= CHEAP_REST);
    return video_hint(video, first, whole ? end : last);
}

/* An array's packets are known, so they come in one request and start no readahead. */
static struct read_hint hint_of_array(const struct decode_target *target)
{
    const struct video *video = target->video;
    struct range packets = target->packets;
    struct selection rest = {.last = target->last_packet};
    if (range_length(packets) == 0)
        packets =
            (struct range){target->selection.first, random_access_last_needed(video, &rest) + 1};
    struct read_hint hint =
        video_hint(video, min64(packets.start, target->selection.first), packets.end - 1);
    hint.next = -1;
    return hint;
}

static int64_t last_packet_of(const struct decode_target *target)
{
    const struct video *video = target->video;
    if (target->array_end <= target->frame)
        return video_packet_count(video) - 1;
    int64_t end = min64(target->array_end, video_edit_end(video, target->frame));
    struct range wanted = {target->display_index, target->display_index + end - target->frame};
    return selection_of(video_order(video), wanted).last;
}

bool decode_target_open(struct request *req, struct decode_target *target)
{
    struct video *video = target->video;
    struct frames frames = {target->frame, target->frame + 1};
    target->fetched_number = -1;
    if (!video_select(req, video, frames, &target->selection))
        return false;
    target->display_index = target->selection.wanted.start;
    target->last_packet = last_packet_of(target);
    if (video_is_remote(video) && target->array_end > target->frame)
        target->hint = hint_of_array(target);
    else
        target->hint = hint_of_frame(target);
    int codec = video_packet(video, target->selection.first).codec;
    if (!video_decoder_setup(video, codec, &target->setup, &req->error))
        return false;
    if (!video_is_remote(video))
        return true;
    return video_fetch(req, video, &target->hint, target->selection.last);
}

void decode_target_close(struct decode_target *target)
{
    buffer_free(&target->start.prefix);
    buffer_free(&target->fetched);
}

bool decode_target_read_start(struct request *req, struct decode_target *target)
{
    assert(!target->has_start);
    struct selection *selection = &target->start_selection;
    *selection = target->selection;
    for (;;) {
        buffer_free(&target->start.prefix);
        if (!random_access_read(req, target->video, &target->hint, selection, &target->start))
            return false;
        if (target->start.usable)
            break;
        if (selection->sync == 0)
            return error_set(&req->error, EDAMAGED, "no keyframe comes before it");
        if (!request_check(req))
            return false;
        selection_start_at(video_order(target->video), selection, selection->sync - 1);
    }
    target->has_start = true;
    return true;
}

static bool read_packet(struct request *req, struct decode_target *target, int64_t number,
                        struct buffer *out)
{
    struct video *video = target->video;
    struct packet packet = video_packet(video, number);
    if (video_is_remote(video) && !hint_holds(&target->packet_hint, &packet))
        target->packet_hint = video_hint(video, number, video_last_before_sync(video, number));
    return video_read_packet(req, video, &target->packet_hint, &packet, INT64_MAX, out);
}

bool decode_target_read(struct request *req, struct decode_target *target, int64_t number,
                        struct buffer *out, bool *missing)
{
    *missing = false;
    if (!video_is_remote(target->video))
        return read_packet(req, target, number, out);
    if (number == target->fetched_number) {
        buffer_put(out, target->fetched.data, target->fetched.size);
        return buffer_check(out, &req->error);
    }
    /* A request whose deadline has passed gets what is in memory, and waits for nothing. Whatever
     * else may be wrong, decode_target_fetch meets it again and reports it. */
    struct request at_once = request_child(req);
    at_once.deadline = 0;
    size_t size = out->size;
    if (!read_packet(&at_once, target, number, out)) {
        out->size = size;
        *missing = true;
    }
    return buffer_check(out, &req->error);
}

bool decode_target_fetch(struct request *req, struct decode_target *target, int64_t number)
{
    target->fetched_number = -1;
    buffer_clear(&target->fetched);
    if (!read_packet(req, target, number, &target->fetched))
        return false;
    target->fetched_number = number;
    return true;
}
