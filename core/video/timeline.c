#include "core/video/timeline.h"

#include <stdlib.h>

static_assert(TIMELINE_PART > 4 * LONGEST_REACH, "leading pictures must lie in the first part");

/* The state of a walk through the selected packets in display order. */
struct timeline_mark {
    int64_t index, rank;    /* a display index, and how many selected ones are below it */
    int64_t earliest, step; /* the least pts that the next may have, and what follows that */
    int64_t taken;          /* the packets in the parts before */
};

struct part_walk {
    const struct order *order;
    const struct selection *selection;
    struct range span;      /* the part's packets, selected or not */
    struct packet *packets; /* those, and one more for the last one's end */
    bool selected[TIMELINE_PART];
    struct timeline_mark at, next;
    struct range shown; /* each end is set when the walk comes by it */
};

/* Gives a selected packet a pts of its own. The hidden ones after the end follow it without gaps,
 * for players that would stall at one. */
static int64_t assign_pts(struct part_walk *walk)
{
    struct timeline_mark *at = &walk->at;
    struct range wanted = walk->selection->wanted;
    int64_t place = order_packet(walk->order, at->index) - walk->span.start;
    bool inside = place >= 0 && place < range_length(walk->span);
    int64_t pts = at->earliest;
    if (at->index < wanted.end)
        pts = max64(pts, inside ? walk->packets[place].pts : order_pts(walk->order, at->index));
    if (at->index == wanted.start)
        walk->shown.start = pts;
    if (at->index == wanted.end - 1) {
        at->step = max64(order_end(walk->order, at->index) - pts, 1);
        walk->shown.end = pts + at->step;
    }
    at->earliest = pts + at->step;
    if (inside) {
        walk->packets[place].pts = pts;
        walk->selected[place] = true;
    }
    return pts;
}

static void set_dts(struct part_walk *walk, int64_t dts)
{
    int64_t slot = walk->at.rank++ - walk->at.taken;
    if (slot >= 0 && slot <= range_length(walk->span))
        walk->packets[slot].dts = dts;
}

/* The dts of the part's first packets, selected or not, become the pts in order, from that of its
 * own rank on, and then where the last one ends. */
static bool walk_part(struct part_walk *walk, struct error *err)
{
    const struct selection *selection = walk->selection;
    struct timeline_mark *at = &walk->at;
    int64_t reach = walk->order->reach;
    int64_t end = selection_end(walk->order, selection);
    for (; at->index < end; at->index++) {
        if (at->index == walk->span.end - reach)
            walk->next = *at;
        if (at->index > walk->span.end + reach && at->rank > at->taken + range_length(walk->span))
            return true;
        if (selection_has(walk->order, selection, at->index))
            set_dts(walk, assign_pts(walk));
        else if (at->index >= selection->wanted.start && at->index < selection->wanted.end)
            return error_set(err, EDAMAGED, "a frame comes before the first keyframe");
    }
    set_dts(walk, at->earliest);
    return true;
}

/* A demuxer starts at the last seek point that is not after the edit's start, and would skip the
 * packets before it that were selected for a reason. */
static bool is_later_seek_point(const struct part_walk *walk, const struct packet *packet)
{
    int64_t number = packet->number;
    struct range wanted = walk->selection->wanted;
    return packet->sync && order_packet(walk->order, number) == number && number > wanted.start &&
           number < wanted.end;
}

static size_t keep_selected(const struct part_walk *walk, bool seekable)
{
    struct packet *packets = walk->packets;
    size_t count = 0;
    for (int64_t place = 0; place < range_length(walk->span); place++) {
        if (!walk->selected[place])
            continue;
        struct packet packet = packets[place];
        packet.sync = packet.number == walk->selection->first ||
                      (seekable && is_later_seek_point(walk, &packet));
        packet.dts = packets[count].dts;
        packet.duration = packets[count + 1].dts - packet.dts;
        packets[count++] = packet;
    }
    return count;
}

/* `walk` comes zeroed, but for its order. */
static bool make_part(const struct timeline *timeline, size_t number, struct part_walk *walk,
                      struct cut_part *out, struct error *err)
{
    int64_t first = timeline->selection.first + (int64_t)number * TIMELINE_PART;
    walk->selection = &timeline->selection;
    walk->span = (struct range){first, min64(first + TIMELINE_PART, timeline->selection.last + 1)};
    walk->at = timeline->marks[number];
    walk->shown = timeline->shown;
    walk->packets = allocate((size_t)range_length(walk->span) + 1, sizeof *walk->packets, err);
    *out = (struct cut_part){.packets = walk->packets};
    if (!walk->packets)
        return false;
    track_packets(walk->order->track, first, range_length(walk->span), walk->packets);
    if (!walk_part(walk, err))
        return false;
    out->count = keep_selected(walk, timeline->seekable);
    walk->next.taken += (int64_t)out->count;
    return true;
}

static bool survey_part(const struct order *order, struct timeline *timeline, size_t number,
                        struct error *err)
{
    struct part_walk walk = {.order = order};
    struct cut_part part;
    bool ok = make_part(timeline, number, &walk, &part, err);
    if (ok && number == 0)
        timeline->first_dts = part.packets[0].dts;
    for (size_t i = 0; i < part.count; i++)
        timeline->lead = max64(timeline->lead, part.packets[i].dts - part.packets[i].pts);
    timeline->shown = walk.shown;
    if (number + 1 < timeline->part_count)
        timeline->marks[number + 1] = walk.next;
    free(part.packets);
    return ok;
}

bool timeline_open(const struct order *order, const struct selection *selection, bool seekable,
                   struct timeline *out, struct error *err)
{
    assert(selection->first <= selection->last);
    size_t count = (size_t)divide_up(selection->last - selection->first + 1, TIMELINE_PART);
    *out = (struct timeline){.selection = *selection,
                             .seekable = seekable,
                             .part_count = count,
                             .marks = allocate(count, sizeof *out->marks, err)};
    if (!out->marks)
        return false;
    out->marks[0] =
        (struct timeline_mark){.index = selection->floor, .earliest = INT64_MIN, .step = 1};
    for (size_t number = 0; number < count; number++)
        if (!survey_part(order, out, number, err))
            return false;
    return true;
}

void timeline_free(struct timeline *timeline)
{
    free(timeline->marks);
    *timeline = (struct timeline){0};
}

size_t timeline_cost(const struct timeline *timeline)
{
    return timeline->part_count * sizeof *timeline->marks;
}

static bool get_part(const void *context, size_t number, struct cut_part *out, struct error *err)
{
    const struct timeline_reader *reader = context;
    assert(number < reader->timeline->part_count);
    struct part_walk walk = {.order = reader->order};
    return make_part(reader->timeline, number, &walk, out, err);
}

struct cut_request timeline_request(const struct timeline_reader *reader)
{
    const struct timeline *timeline = reader->timeline;
    return (struct cut_request){.track = reader->order->track,
                                .part_count = timeline->part_count,
                                .get_part = get_part,
                                .context = reader,
                                .shown = timeline->shown,
                                .frames = range_length(timeline->selection.wanted),
                                .first_dts = timeline->first_dts,
                                .lead = timeline->lead};
}
