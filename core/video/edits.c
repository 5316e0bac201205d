#include "core/video/edits.h"

#include "core/container/edit_list.h"

#include <stdlib.h>

bool edits_build(const struct order *order, int64_t first_whole, struct edits *out,
                 struct error *err)
{
    int count = edit_list_count(order->track);
    *out = (struct edits){
        .order = order, .cover = {INT64_MAX, 0}, .heap = (size_t)count * sizeof *out->items};
    out->items = allocate(1, out->heap, err);
    if (!out->items)
        return false;
    for (int i = 0; i < count; i++) {
        struct edit edit = edit_list_get(order->track, i);
        struct range indexes = {max64(order_from_time(order, edit.media.start), first_whole),
                                order_from_time(order, edit.media.end)};
        if (indexes.start >= indexes.end)
            continue;
        out->items[out->count++] = (struct shown_edit){
            .indexes = indexes, .first_frame = out->frame_count, .shift = edit.shift};
        out->frame_count += range_length(indexes);
        out->cover = range_cover(out->cover, indexes);
    }
    if (out->frame_count > INT32_MAX)
        return error_set(err, EREFUSED, "its edits show more than %d frames", INT32_MAX);
    if (out->count == 0)
        return error_set(err, EDAMAGED, "it shows no frame");
    return true;
}

void edits_free(struct edits *edits)
{
    free(edits->items);
    edits->items = NULL;
}

int64_t edits_time(const struct edits *edits, int64_t frame)
{
    assert(frame >= 0 && frame <= edits->frame_count);
    int64_t index = edits_display_index(edits, frame);
    int64_t pts = frame < edits->frame_count ? order_pts(edits->order, index)
                                             : order_end(edits->order, index - 1);
    return pts + edits_of_frame(edits, frame)->shift;
}

static bool get_gop(struct request *req, const struct keyframes *gops, int64_t gop,
                    struct keyframe *out)
{
    const struct edits *edits = (const struct edits *)gops;
    int64_t after;
    FIND_FIRST(after, 1, edits->count, edits->items[at].first_gop > gop);
    const struct shown_edit *edit = &edits->items[after - 1];
    if (!keyframes_get(req, edits->track_gops, edit->track_gop + gop - edit->first_gop, out))
        return false;
    int64_t index = edits->cover.start + out->frame;
    out->frame = edit->first_frame + max64(index - edit->indexes.start, 0);
    int64_t later = edits_time(edits, out->frame) - order_pts(edits->order, index);
    out->pts += later / edits->order->track->clock.tick;
    return true;
}

static bool find_track_gop(struct request *req, const struct edits *edits, int64_t index,
                           int64_t *gop)
{
    return keyframes_before(req, edits->track_gops, index - edits->cover.start, gop);
}

static bool find_gop(struct request *req, const struct keyframes *gops, int64_t frame, int64_t *gop)
{
    const struct edits *edits = (const struct edits *)gops;
    const struct shown_edit *edit = edits_of_frame(edits, frame);
    int64_t index = min64(edits_display_index(edits, frame), edit->indexes.end - 1);
    if (!find_track_gop(req, edits, index, gop))
        return false;
    *gop += edit->first_gop - edit->track_gop;
    return true;
}

bool edits_cut_gops(struct request *req, struct edits *edits, const struct keyframes *track_gops)
{
    static const struct keyframes_provider provider = {.get = get_gop, .before = find_gop};
    edits->track_gops = track_gops;
    edits->gops = (struct keyframes){.provider = &provider};
    for (struct shown_edit *edit = edits->items; edit < edits->items + edits->count; edit++) {
        int64_t last;
        if (!find_track_gop(req, edits, edit->indexes.start, &edit->track_gop))
            return false;
        if (!find_track_gop(req, edits, edit->indexes.end - 1, &last))
            return false;
        edit->first_gop = edits->gops.count;
        edits->gops.count += last + 1 - edit->track_gop;
    }
    return true;
}
