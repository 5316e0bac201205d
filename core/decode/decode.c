#include "core/decode/decode.h"

#include "core/decode/decode_cursor.h"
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

/* Takes turns at a decoder, and does all waiting for bytes between them. On success the ticket's
 * cursor has the frame. */
static bool reach_frame(struct request *req, struct decoder_ticket *ticket,
                        struct decode_target *target)
{
    for (;;) {
        if (!decoder_pool_take(req, ticket))
            return false;
        if (!ticket->cursor) {
            if (!decode_target_read_start(req, target))
                return name_frame(req, target);
            continue;
        }
        int64_t missing;
        if (!decode_cursor_run(req, ticket->cursor, target, ticket->same_cursor, &missing))
            return name_frame(req, target);
        if (missing < 0)
            return true;
        decoder_pool_pause(ticket);
        if (!decode_target_fetch(req, target, missing))
            return name_frame(req, target);
    }
}

static bool try_frame(struct request *req, struct decoder_pool *pool, struct decode_target *target,
                      size_t index, const struct frame_sink *sink)
{
    struct decoder_ticket ticket = {.pool = pool, .target = target};
    bool ok = reach_frame(req, &ticket, target);
    if (ok) {
        struct decoded decoded = {
            .index = index,
            .frame = ticket.cursor->kept,
            .orientation = &video_picture(target->video)->orientation,
            .converter = ticket.cursor->converter,
        };
        struct patience patience = request_patience(req);
        ok = sink->use(sink->context, &decoded, &req->error);
        if (ok)
            request_credit(req, patience, clock_now());
        else
            name_frame(req, target);
    }
    decoder_pool_give_back(&ticket);
    return ok;
}

static bool decode_frame(struct request *req, struct decoder_pool *pool,
                         struct decode_target *target, size_t index, const struct frame_sink *sink)
{
    if (!random_access_check_order(req, target->video, &target->hint, &target->selection, false))
        return name_frame(req, target);
    if (try_frame(req, pool, target, index, sink))
        return true;
    /* The damage may lie in a packet that this frame doesn't need. */
    if (req->error.code != EDAMAGED || !(target->resumed || target->in_order))
        return false;
    target->isolated = true;
    return try_frame(req, pool, target, index, sink);
}

static bool is_in_video(struct video_frame frame)
{
    return frame.number >= 0 && frame.number < video_frame_count(frame.video);
}

/* Whether the decoder that reaches `frame` will go on to `next`, which is not before it. */
static bool share_gop(struct video_frame frame, struct video_frame next)
{
    if (next.video != frame.video || !is_in_video(next))
        return false;
    return decode_floor(next.video, next.number) <= video_display_index(frame.video, frame.number);
}

/* Whether later frames will probably be wanted from the same decoder. `next` may be NULL. */
static bool is_in_order(struct decoder_pool *pool, struct video_frame frame,
                        const struct listed_frame *next, int64_t array_end)
{
    if (array_end)
        return frame.number + 1 < array_end;
    if (!is_in_video(frame))
        return false;
    bool follows = decoder_pool_note_frame(pool, frame.video, frame.number);
    return follows || (next && share_gop(frame, next->frame));
}

static bool decode_sorted(struct request *req, struct decoder_pool *pool,
                          const struct listed_frame *sorted, const struct frame_list *list,
                          const struct frame_sink *sink)
{
    for (size_t i = 0; i < list->count; i++) {
        struct video_frame frame = sorted[i].frame;
        const struct video_picture *picture = video_picture(frame.video);
        if (picture->skewed)
            return error_set(&req->error, EREFUSED,
                             "it is turned by %d degrees, which no exact frame can show",
                             picture->orientation.rotation);
        const struct listed_frame *next = i + 1 < list->count ? &sorted[i + 1] : NULL;
        struct decode_target target = {.video = frame.video, .frame = frame.number};
        target.in_order = is_in_order(pool, frame, next, list->array_end);
        bool ok = decode_target_open(req, &target, list->array_end);
        if (ok)
            ok = decode_frame(req, pool, &target, sorted[i].index, sink);
        decode_target_close(&target);
        if (!ok)
            return false;
    }
    return true;
}

static int compare_frames(const void *left, const void *right)
{
    const struct video_frame *a = &((const struct listed_frame *)left)->frame;
    const struct video_frame *b = &((const struct listed_frame *)right)->frame;
    if (a->video != b->video)
        return compare64((intptr_t)a->video, (intptr_t)b->video);
    return compare64(a->number, b->number);
}

bool decode_each(struct request *req, struct decoder_pool *pool, const struct frame_list *list,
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
    bool ok = decode_sorted(req, pool, sorted, list, sink);
    free(sorted);
    return ok;
}

struct pixel_array {
    const struct picture_spec *spec;
    uint8_t *out;
};

static bool write_pixels(void *context, const struct decoded *decoded, struct error *err)
{
    const struct pixel_array *array = context;
    uint8_t *out = array->out + (int64_t)decoded->index * picture_pixel_bytes(array->spec);
    return converter_pixels(decoded->converter, decoded->frame, decoded->orientation, array->spec,
                            out, err);
}

bool decode_into(struct request *req, struct decoder_pool *pool, const struct frame_list *list,
                 const struct picture_spec *spec, uint8_t *out)
{
    struct pixel_array array = {spec, out};
    return decode_each(req, pool, list, &(struct frame_sink){write_pixels, &array});
}
