#include "core/video/order.h"

#include <stdlib.h>

enum { BATCH = 512, WINDOW = 512 };
_Static_assert(WINDOW > LONGEST_REACH + 1, "the window holds every pts that a sample can pass");

/* One step of an insertion sort. `recent` holds the pts of the latest display indexes. */
static bool insert(struct order *order, int64_t *recent, int64_t packet, int64_t pts,
                   struct error *err)
{
    int64_t index = packet;
    for (; index > 0 && recent[(index - 1) % WINDOW] > pts; index--) {
        if (!order->moves) {
            order->heap = (size_t)order->track->count * sizeof *order->moves;
            order->moves = allocate(1, order->heap, err);
            if (!order->moves)
                return false;
        }
        int move = order->moves[index - 1] - 1;
        order->reach = (int)max64(order->reach, max64(-move, packet - index + 1));
        if (order->reach > LONGEST_REACH)
            return error_set(err, EREFUSED,
                             "sample %lld is shown more than %d places from where it is decoded",
                             (long long)packet, LONGEST_REACH);
        recent[index % WINDOW] = recent[(index - 1) % WINDOW];
        order->moves[index] = (int16_t)move;
    }
    order->ties |= index > 0 && recent[(index - 1) % WINDOW] == pts;
    recent[index % WINDOW] = pts;
    if (order->moves)
        order->moves[index] = (int16_t)(packet - index);
    order->depth = (int)max64(order->depth, packet - index);
    return true;
}

static bool inspect_syncs(struct order *order, struct error *err)
{
    if (!order->moves)
        return true;
    for (int64_t sync = 0, before = -1; sync < order->track->sync_count; sync++) {
        int64_t packet = track_sync(order->track, sync);
        int64_t index = order_display_index(order, packet);
        if (index < before)
            return error_set(err, EREFUSED,
                             "its tables call reordered frames keyframes (sample %lld)",
                             (long long)packet);
        order->open_gops |= index != packet;
        before = index;
    }
    return true;
}

static bool sort(struct order *order, struct error *err)
{
    const struct track *track = order->track;
    int64_t recent[WINDOW] = {0}, batch[BATCH];
    for (int64_t first = 0; first < track->count; first += BATCH) {
        int64_t count = min64(BATCH, track->count - first);
        track_pts(track, first, count, batch);
        for (int64_t i = 0; i < count; i++)
            if (!insert(order, recent, first + i, batch[i], err))
                return false;
    }
    return inspect_syncs(order, err);
}

bool order_build(const struct track *track, struct order *out, struct error *err)
{
    *out = (struct order){.track = track, .end = track->count};
    if (!track->in_order) {
        if (!sort(out, err))
            return false;
    }
    while (out->end > 1 && order_packet(out, out->end - 1) == out->end - 1 &&
           track_size(track, out->end - 1) == 0)
        out->end--;
    return true;
}

void order_free(struct order *order)
{
    free(order->moves);
    order->moves = NULL;
}

int64_t order_display_index(const struct order *order, int64_t packet)
{
    assert(packet >= 0 && packet < order->track->count);
    for (int64_t distance = 0; distance <= order->reach; distance++) {
        if (packet + distance < order->track->count &&
            order_packet(order, packet + distance) == packet)
            return packet + distance;
        if (packet >= distance && order_packet(order, packet - distance) == packet)
            return packet - distance;
    }
    return packet;
}

int64_t order_pts(const struct order *order, int64_t display_index)
{
    int64_t pts;
    track_pts(order->track, order_packet(order, display_index), 1, &pts);
    return pts;
}

struct range order_times(const struct order *order, int64_t display_index)
{
    int64_t pts = order_pts(order, display_index);
    int64_t last = order->track->count - 1;
    if (display_index < last)
        return (struct range){pts, max64(order_pts(order, display_index + 1), pts + 1)};
    int64_t length = track_packet(order->track, last).duration;
    if (length <= 0 && last > 0)
        length = pts - order_pts(order, last - 1);
    return (struct range){pts, pts + max64(length, 1)};
}

int64_t order_from_time(const struct order *order, int64_t time)
{
    if (time == INT64_MIN)
        return 0;
    if (time == INT64_MAX)
        return order->end;
    int64_t index;
    FIND_FIRST(index, 0, order->end, order_pts(order, at) >= time);
    return index;
}
