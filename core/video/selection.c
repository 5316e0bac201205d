#include "core/video/selection.h"

enum { QUEUED_FRAMES = 4 };

struct selection selection_of(const struct order *order, struct range wanted)
{
    assert(wanted.start >= 0 && wanted.start < wanted.end && wanted.end <= order->track->count);
    struct selection selection = {.wanted = wanted};
    int64_t lowest = INT64_MAX, near = 2 * (int64_t)order->reach + 1;
    for (int64_t i = 0; i < min64(near, range_length(wanted)); i++) {
        lowest = min64(lowest, order_packet(order, wanted.start + i));
        selection.last = max64(selection.last, order_packet(order, wanted.end - 1 - i));
    }
    int64_t sync = max64(track_sync_before(order->track, lowest), 0);
    while (sync > 0 && order_display_index(order, track_sync(order->track, sync)) > wanted.start)
        sync--;
    selection_start_at(order, &selection, sync);
    selection.last = max64(selection.last, selection.first);
    return selection;
}

void selection_start_at(const struct order *order, struct selection *selection, int64_t sync)
{
    selection->sync = sync;
    selection->first = track_sync(order->track, sync);
    selection->floor = min64(order_display_index(order, selection->first), selection->wanted.start);
}

/* Counts the selected packets from display index `from` up, but no further than `enough`. */
static int64_t count_from(const struct order *order, const struct selection *selection,
                          int64_t from, int64_t enough)
{
    int64_t end = selection_end(order, selection);
    int64_t count = 0;
    for (int64_t index = from; index < end && count < enough; index++)
        count += selection_has(order, selection, index);
    return count;
}

int64_t selection_count(const struct order *order, const struct selection *selection)
{
    return count_from(order, selection, selection->floor, INT64_MAX);
}

static bool loses_frames(const struct order *order, const struct selection *selection)
{
    int seen = 0;
    for (int64_t packet = selection->first + 1; packet <= selection->last && seen < QUEUED_FRAMES;
         packet++) {
        int64_t index = order_display_index(order, packet);
        if (index < selection->floor)
            continue;
        seen++;
        if (index < selection->wanted.end &&
            count_from(order, selection, index + 1, QUEUED_FRAMES) < QUEUED_FRAMES)
            return true;
    }
    return false;
}

bool selection_pad(const struct order *order, struct selection *selection)
{
    const struct selection plain = *selection;
    while (order->moves && loses_frames(order, selection)) {
        if (selection->last + 1 < order->track->count) {
            selection->last++;
        } else if (selection->sync > 0) {
            selection_start_at(order, selection, selection->sync - 1);
            selection->last = plain.last;
        } else {
            break;
        }
    }
    return selection->first != plain.first || selection->last != plain.last;
}
