#include "core/video/timeline.h"

#include <stdlib.h>

#define LATEST_END (INT64_C(1) << 60)

static_assert(TIMELINE_PART > 4 * LONGEST_REACH, "leading pictures must lie in the first part");

/* The state of a walk through the selected packets in display order. */
struct timeline_mark {
    int64_t index, rank;    /* a display index, and how many selected ones are below it */
    int64_t earliest, step; /* the least pts that the next may have, and what follows that */
    int64_t taken;          /* the packets in the parts before */
};

struct timeline_part {
    size_t edit;
    int64_t first; /* its first packet */
    int64_t shift; /* of its edit's times, which makes them follow those of the edit before */
    struct timeline_mark start;
};

struct part_walk {
    const struct order *order;
    int64_t last_duration;
    const struct selection *selection;
    struct range span;      /* the part's packets, selected or not */
    struct packet *packets; /* those, and one more for the last one's end */
    bool selected[TIMELINE_PART];
    struct timeline_mark at, next;
    struct range shown; /* each end is set when the walk comes by it, and is not shifted */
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
        if (walk->last_duration)
            at->step = walk->last_duration;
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

static void shift_part(struct cut_part *part, int64_t shift)
{
    for (size_t i = 0; i < part->count; i++) {
        part->packets[i].pts += shift;
        part->packets[i].dts += shift;
    }
}

/* Without its shift. `walk` comes zeroed, but for its order and what it has found to be shown. */
static bool make_part(const struct timeline *timeline, const struct timeline_part *part,
                      struct part_walk *walk, struct cut_part *out, struct error *err)
{
    const struct timeline_edit *edit = &timeline->edits[part->edit];
    walk->selection = &edit->selection;
    walk->last_duration = edit->last_duration;
    walk->span =
        (struct range){part->first, min64(part->first + TIMELINE_PART, edit->selection.last + 1)};
    walk->at = part->start;
    walk->packets = allocate((size_t)range_length(walk->span) + 1, sizeof *walk->packets, err);
    *out = (struct cut_part){.packets = walk->packets};
    if (!walk->packets)
        return false;
    track_packets(walk->order->track, part->first, range_length(walk->span), walk->packets);
    if (!walk_part(walk, err))
        return false;
    out->count = keep_selected(walk, timeline->seekable);
    walk->next.taken += (int64_t)out->count;
    return true;
}

struct survey {
    const struct order *order;
    const void *user;
    struct timeline *timeline;
    struct timeline_part part; /* the next one */
    int64_t end;               /* of the last one's decode times */
};

static void note_part(struct survey *survey, const struct cut_part *made)
{
    struct timeline *timeline = survey->timeline;
    struct timeline_part *part = &survey->part;
    if (timeline->part_count == 0)
        timeline->first_dts = made->packets[0].dts;
    else
        part->shift = survey->end - made->packets[0].dts;
    for (size_t i = 0; i < made->count; i++)
        timeline->lead = max64(timeline->lead, made->packets[i].dts - made->packets[i].pts);
    const struct packet *last = &made->packets[made->count - 1];
    survey->end = last->dts + last->duration + part->shift;
    timeline->parts[timeline->part_count++] = *part;
}

static bool survey_part(struct survey *survey, struct range *shown, struct error *err)
{
    if (survey->user && survey->timeline->part_count > 0)
        cache_note_use(survey->user);
    struct part_walk walk = {.order = survey->order, .shown = *shown};
    struct cut_part made;
    bool ok = make_part(survey->timeline, &survey->part, &walk, &made, err);
    if (ok)
        note_part(survey, &made);
    free(made.packets);
    *shown = walk.shown;
    survey->part.first += TIMELINE_PART;
    survey->part.start = walk.next;
    return ok;
}

static bool survey_edit(struct survey *survey, size_t number, struct error *err)
{
    const struct selection *selection = &survey->timeline->edits[number].selection;
    survey->part = (struct timeline_part){
        .edit = number,
        .first = selection->first,
        .start = {.index = selection->floor, .earliest = INT64_MIN, .step = 1}};
    struct range shown = {0};
    while (survey->part.first <= selection->last)
        if (!survey_part(survey, &shown, err))
            return false;
    if (survey->end > LATEST_END)
        return error_set(err, EREFUSED, "its edits add up to more time than a file can count");
    int64_t shift = survey->part.shift;
    survey->timeline->shown[number] = (struct range){shown.start + shift, shown.end + shift};
    return true;
}

bool timeline_open(const struct order *order, const void *user, const struct timeline_edit *edits,
                   size_t edit_count, bool seekable, struct timeline *out, struct error *err)
{
    *out = (struct timeline){.edit_count = edit_count, .seekable = seekable};
    size_t part_count = 0;
    for (size_t i = 0; i < edit_count; i++) {
        const struct selection *selection = &edits[i].selection;
        assert(selection->first <= selection->last);
        out->packets += selection->last - selection->first + 1;
        out->frames += range_length(selection->wanted);
        part_count += (size_t)divide_up(selection->last - selection->first + 1, TIMELINE_PART);
    }
    if (out->packets > INT32_MAX)
        return error_set(err, EREFUSED, "its edits take more than %d packets", INT32_MAX);
    out->edits = allocate(edit_count, sizeof *edits, err);
    out->shown = allocate(edit_count, sizeof *out->shown, err);
    out->parts = allocate(part_count, sizeof *out->parts, err);
    if (!out->edits || !out->shown || !out->parts)
        return false;
    memcpy(out->edits, edits, edit_count * sizeof *edits);
    struct survey survey = {.order = order, .user = user, .timeline = out};
    for (size_t number = 0; number < edit_count; number++)
        if (!survey_edit(&survey, number, err))
            return false;
    return true;
}

void timeline_free(struct timeline *timeline)
{
    free(timeline->edits);
    free(timeline->shown);
    free(timeline->parts);
    *timeline = (struct timeline){0};
}

size_t timeline_cost(const struct timeline *timeline)
{
    return timeline->edit_count * (sizeof *timeline->edits + sizeof *timeline->shown) +
           timeline->part_count * sizeof *timeline->parts;
}

static bool get_part(const void *context, size_t number, struct cut_part *out, struct error *err)
{
    const struct timeline_reader *reader = context;
    assert(number < reader->timeline->part_count);
    if (reader->user && number > 0)
        cache_note_use(reader->user);
    const struct timeline_part *part = &reader->timeline->parts[number];
    struct part_walk walk = {.order = reader->order};
    if (!make_part(reader->timeline, part, &walk, out, err))
        return false;
    shift_part(out, part->shift);
    return true;
}

struct cut_request timeline_request(const struct timeline_reader *reader)
{
    const struct timeline *timeline = reader->timeline;
    struct range shown = timeline->shown[0];
    for (size_t i = 1; i < timeline->edit_count; i++)
        shown.end += range_length(timeline->shown[i]);
    return (struct cut_request){.track = reader->order->track,
                                .part_count = timeline->part_count,
                                .get_part = get_part,
                                .context = reader,
                                .shown = shown,
                                .edits = timeline->shown,
                                .edit_count = timeline->edit_count,
                                .frames = timeline->frames,
                                .first_dts = timeline->first_dts,
                                .lead = timeline->lead};
}
