#include "core/decode/decode.h"

#include "core/decode/decode_cursor.h"
#include "core/media/decoder.h"
#include "core/video/packets.h"

#include <assert.h>
#include <stdlib.h>

struct listed_frame {
    struct video_frame frame;
    size_t index;
};

static bool name_frame(struct request *req, const struct decode_target *target)
{
    return error_wrap(&req->error, "frame %lld", (long long)target->frame);
}

/* Takes turns at a decoder, unless the ticket has one, and does all waiting for bytes between them.
 * On success the ticket's cursor has the frame. */
static bool reach_frame(struct request *req, struct decoder_ticket *ticket,
                        struct decode_target *target)
{
    for (;;) {
        if (!ticket->cursor) {
            if (!decoder_pool_take(req, ticket))
                return false;
        }
        if (!ticket->cursor) {
            if (!decode_target_read_start(req, target))
                return name_frame(req, target);
            continue;
        }
        int64_t missing;
        bool ok = decode_cursor_run(req, ticket->cursor, target, ticket->same_cursor, &missing);
        decoder_pool_count(ticket->pool, ticket->cursor->pictures);
        ticket->cursor->pictures = 0;
        if (!ok)
            return name_frame(req, target);
        if (missing < 0)
            return true;
        decoder_pool_pause(ticket);
        if (!decode_target_fetch(req, target, missing))
            return name_frame(req, target);
    }
}

static bool decode_frame(struct request *req, struct decoder_ticket *ticket,
                         struct decode_target *target)
{
    if (ticket->cursor)
        decoder_pool_go_on(ticket);
    if (reach_frame(req, ticket, target))
        return true;
    /* The damage may lie in a packet that this frame doesn't need. */
    if (req->error.code != EDAMAGED || !(target->resumed || target->in_order))
        return false;
    decoder_pool_give_back(ticket);
    target->isolated = true;
    return reach_frame(req, ticket, target);
}

static bool use_frame(struct request *req, const struct decoder_ticket *ticket, size_t index,
                      const struct frame_sink *sink)
{
    struct decoded decoded = {
        .index = index,
        .frame = ticket->cursor->kept,
        .orientation = &video_picture(ticket->target->video)->orientation,
        .converter = ticket->cursor->converter,
    };
    struct patience patience = request_patience(req);
    if (!sink->use(sink->context, &decoded, &req->error))
        return name_frame(req, ticket->target);
    request_credit(req, patience, clock_now());
    return true;
}

static bool open_target(struct request *req, struct decode_target *target)
{
    if (!decode_target_open(req, target))
        return false;
    if (!random_access_check_order(req, target->video, &target->hint, &target->selection, false))
        return name_frame(req, target);
    return true;
}

/* For a ticket that has its turn. It fails if it would mean waiting for a server. */
static bool open_in_turn(struct request *req, struct decoder_ticket *ticket,
                         struct decode_target *target)
{
    struct request at_once = request_child(req);
    if (video_is_remote(target->video))
        at_once.deadline = 0;
    if (!open_target(&at_once, target))
        return false;
    if (decode_cursor_reaches(ticket->cursor, target))
        return true;
    if (!decode_target_read_start(&at_once, target))
        return false;
    decoder_pool_move_on(ticket);
    return true;
}

/* Within a GOP the ticket keeps its decoder, since another frame would cost that its place. */
static bool open_next_target(struct request *req, struct decoder_ticket *ticket,
                             struct decode_target *target)
{
    if (ticket->cursor) {
        if (open_in_turn(req, ticket, target))
            return true;
        decoder_pool_give_back(ticket);
    }
    return open_target(req, target);
}

static bool is_in_video(const struct video *video, int64_t frame)
{
    return frame >= 0 && frame < video_frame_count(video);
}

bool decode_shares_gop(const struct video *video, int64_t frame, int64_t next)
{
    if (!is_in_video(video, frame) || next >= video_edit_end(video, frame))
        return false;
    return decode_floor(video, next) <= video_display_index(video, frame);
}

/* Whether later frames will probably be wanted from the same decoder. */
static bool is_in_order(struct decoder_pool *pool, const struct decode_target *target)
{
    if (target->array_end)
        return target->frame + 1 < target->array_end;
    if (!is_in_video(target->video, target->frame))
        return false;
    bool follows = decoder_pool_note_frame(pool, target->video, target->frame);
    return follows || target->next_frame > target->frame;
}

/* The first of the sorted frames after `at` that is another, if it shares the GOP; else NULL. */
static const struct video_frame *next_in_gop(const struct listed_frame *at,
                                             const struct listed_frame *end)
{
    struct video_frame frame = at->frame;
    while (at < end && at->frame.video == frame.video && at->frame.number == frame.number)
        at++;
    if (at == end || at->frame.video != frame.video)
        return NULL;
    return decode_shares_gop(frame.video, frame.number, at->frame.number) ? &at->frame : NULL;
}

static bool check_picture(const struct video *video, struct error *err)
{
    const struct video_picture *picture = video_picture(video);
    if (picture->skewed)
        return error_set(err, EREFUSED, "it is turned by %d degrees, which no exact frame can show",
                         picture->orientation.rotation);
    if ((int64_t)picture->width * picture->height > LARGEST_PICTURE)
        return error_set(err, EREFUSED, "its pictures are %dx%d, above the limit of %d pixels",
                         picture->width, picture->height, LARGEST_PICTURE);
    return true;
}

static bool is_repeat(const struct listed_frame *at, const struct decode_target *target)
{
    return at->frame.video == target->video && at->frame.number == target->frame;
}

static bool decode_sorted(struct request *req, struct decode_run *run,
                          const struct listed_frame *sorted, const struct frame_list *list,
                          const struct frame_sink *sink)
{
    struct decode_target *target = &run->target;
    struct decoder_ticket *ticket = &run->ticket;
    const struct listed_frame *end = sorted + list->count;
    bool ok = true;
    for (const struct listed_frame *at = sorted; ok && at < end;) {
        const struct video_frame *next = next_in_gop(at, end);
        *target = (struct decode_target){.video = at->frame.video,
                                         .frame = at->frame.number,
                                         .next_frame = next ? next->number : 0,
                                         .array_end = list->array_end,
                                         .packets = list->packets};
        target->in_order = is_in_order(ticket->pool, target);
        ok = check_picture(target->video, &req->error);
        if (ok)
            ok = open_next_target(req, ticket, target);
        for (; ok && at < end && is_repeat(at, target); at++) {
            ok = decode_frame(req, ticket, target);
            if (ok)
                ok = use_frame(req, ticket, at->index, sink);
        }
        if (!ok)
            decoder_pool_give_back(ticket);
        decode_target_close(target);
    }
    return ok;
}

static int compare_frames(const void *left, const void *right)
{
    const struct video_frame *a = &((const struct listed_frame *)left)->frame;
    const struct video_frame *b = &((const struct listed_frame *)right)->frame;
    if (a->video != b->video)
        return compare64((intptr_t)a->video, (intptr_t)b->video);
    return compare64(a->number, b->number);
}

void decode_run_begin(struct decode_run *run, struct decoder_pool *pool)
{
    run->ticket = (struct decoder_ticket){.pool = pool, .target = &run->target};
}

void decode_run_end(struct decode_run *run)
{
    decoder_pool_give_back(&run->ticket);
}

bool decode_run_list(struct request *req, struct decode_run *run, const struct frame_list *list,
                     const struct frame_sink *sink)
{
    struct listed_frame *sorted = allocate(list->count, sizeof *sorted, &req->error);
    if (!sorted)
        return false;
    for (size_t i = 0; i < list->count; i++) {
        struct video_frame frame = list->frames[i];
        assert(!list->array_end || frame.video == list->frames[0].video);
        assert(list->array_end >= 0 && list->array_end <= video_frame_count(frame.video));
        sorted[i] = (struct listed_frame){frame, i};
    }
    qsort(sorted, list->count, sizeof *sorted, compare_frames);
    bool ok = decode_sorted(req, run, sorted, list, sink);
    free(sorted);
    return ok;
}

bool decode_each(struct request *req, struct decoder_pool *pool, const struct frame_list *list,
                 const struct frame_sink *sink)
{
    struct decode_run run;
    decode_run_begin(&run, pool);
    bool ok = decode_run_list(req, &run, list, sink);
    decode_run_end(&run);
    return ok;
}
