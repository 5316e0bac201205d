#include "core/video/timeline.h"

#include <stdlib.h>

/* `packets` has all from the selection's first to its last. Gives each selected one a pts of its
 * own. The hidden ones after the end follow it without gaps, for players that would stall at one.
 * The dts of the first packets, selected or not, become those pts in order, and then where the last
 * one ends. */
static bool assign_pts(const struct order *order, const struct selection *selection,
                       struct timeline *timeline, bool *selected, struct error *err)
{
    struct packet *slot = timeline->packets;
    struct range wanted = selection->wanted;
    int64_t end = selection_end(order, selection);
    int64_t earliest = INT64_MIN, step = 1, missing = range_length(wanted);
    for (int64_t index = selection->floor; index < end; index++) {
        if (!selection_has(order, selection, index))
            continue;
        int64_t at = order_packet(order, index) - selection->first;
        int64_t pts = index < wanted.end ? max64(timeline->packets[at].pts, earliest) : earliest;
        if (index == wanted.start)
            timeline->shown.start = pts;
        if (index == wanted.end - 1) {
            step = max64(order_end(order, index) - pts, 1);
            timeline->shown.end = pts + step;
        }
        missing -= index >= wanted.start && index < wanted.end;
        timeline->packets[at].pts = pts;
        selected[at] = true;
        slot->dts = pts;
        slot++;
        earliest = pts + step;
    }
    slot->dts = earliest;
    if (missing)
        return error_set(err, EDAMAGED, "a frame comes before the first keyframe");
    return true;
}

/* A demuxer starts at the last seek point that is not after the edit's start, and would skip the
 * packets before it that were selected for a reason. */
static bool is_later_seek_point(const struct order *order, const struct selection *selection,
                                const struct packet *packet)
{
    int64_t number = packet->number;
    return packet->sync && order_packet(order, number) == number &&
           number > selection->wanted.start && number < selection->wanted.end;
}

static void keep_selected(const struct order *order, const struct selection *selection,
                          bool seekable, const bool *selected, struct timeline *timeline)
{
    for (int64_t at = 0; at <= selection->last - selection->first; at++) {
        if (!selected[at])
            continue;
        struct packet packet = timeline->packets[at];
        packet.sync = at == 0 || (seekable && is_later_seek_point(order, selection, &packet));
        packet.dts = timeline->packets[timeline->count].dts;
        packet.duration = timeline->packets[timeline->count + 1].dts - packet.dts;
        timeline->packets[timeline->count++] = packet;
    }
}

bool timeline_make(const struct order *order, const struct selection *selection, bool seekable,
                   struct timeline *out, struct error *err)
{
    assert(selection->first <= selection->last);
    size_t span = (size_t)(selection->last - selection->first + 1);
    *out = (struct timeline){.packets = allocate(span + 1, sizeof *out->packets, err)};
    bool *selected = allocate(span, sizeof *selected, err);
    bool ok = false;
    if (!out->packets || !selected)
        goto done;
    track_packets(order->track, selection->first, (int64_t)span, out->packets);
    if (!assign_pts(order, selection, out, selected, err))
        goto done;
    keep_selected(order, selection, seekable, selected, out);
    ok = true;

done:
    free(selected);
    return ok;
}
