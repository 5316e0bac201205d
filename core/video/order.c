#include "core/video/order.h"

#include <stdlib.h>

enum { BATCH = 512, WINDOW = 512 };
_Static_assert(WINDOW > LONGEST_REACH + 1, "the window holds every pts that a sample can pass");

/* One step of an insertion sort. `recent` holds the pts of the latest ranks. */
static bool insert(struct order *order, int64_t *recent, int64_t sample, int64_t pts,
                   struct error *err)
{
    int64_t rank = sample;
    for (; rank > 0 && recent[(rank - 1) % WINDOW] > pts; rank--) {
        if (!order->moves) {
            order->heap = (size_t)order->samples->count * sizeof *order->moves;
            if (!(order->moves = allocate(1, order->heap, err)))
                return false;
        }
        int move = order->moves[rank - 1] - 1;
        order->reach = (int)max64(order->reach, max64(-move, sample - rank + 1));
        if (order->reach > LONGEST_REACH)
            return error_set(err, EREFUSED,
                             "sample %lld is shown more than %d places from where it is decoded",
                             (long long)sample, LONGEST_REACH);
        recent[rank % WINDOW] = recent[(rank - 1) % WINDOW];
        order->moves[rank] = (int16_t)move;
    }
    recent[rank % WINDOW] = pts;
    if (order->moves)
        order->moves[rank] = (int16_t)(sample - rank);
    order->depth = (int)max64(order->depth, sample - rank);
    return true;
}

static bool inspect_syncs(struct order *order, struct error *err)
{
    for (int64_t sync = 0, before = -1; order->moves && sync < order->samples->sync_count; sync++) {
        int64_t sample = samples_sync(order->samples, sync),
                rank = order_display_index(order, sample);
        if (rank < before)
            return error_set(err, EREFUSED,
                             "its tables call reordered frames keyframes (sample %lld); re-encode "
                             "it with `gopfs rewrite`",
                             (long long)sample);
        order->open_gops |= rank != sample;
        before = rank;
    }
    return true;
}

bool order_build(const struct samples *samples, struct order *out, struct error *err)
{
    *out = (struct order){.samples = samples};
    if (samples->shifts.count <= 1 && samples->durations.count == 1 && samples->duration >= 0 &&
        samples_pts(samples, samples->count - 1) - samples_pts(samples, 0) ==
            samples->duration / samples->count * (samples->count - 1))
        return true;
    int64_t recent[WINDOW], batch[BATCH];
    for (int64_t first = 0; first < samples->count; first += BATCH) {
        int64_t count = min64(BATCH, samples->count - first);
        samples_get_pts(samples, first, count, batch);
        for (int64_t i = 0; i < count; i++)
            if (!insert(out, recent, first + i, batch[i], err))
                return false;
    }
    return inspect_syncs(out, err);
}

void order_free(struct order *order)
{
    free(order->moves);
    order->moves = NULL;
}

int64_t order_display_index(const struct order *order, int64_t sample)
{
    for (int64_t distance = 0; distance <= order->reach; distance++) {
        if (sample + distance < order->samples->count &&
            order_sample(order, sample + distance) == sample)
            return sample + distance;
        if (sample >= distance && order_sample(order, sample - distance) == sample)
            return sample - distance;
    }
    return sample;
}

int64_t order_pts(const struct order *order, int64_t rank)
{
    return samples_pts(order->samples, order_sample(order, rank));
}

int64_t order_end(const struct order *order, int64_t rank)
{
    int64_t pts = order_pts(order, rank), last = order->samples->count - 1;
    int64_t length =
        rank < last ? order_pts(order, rank + 1) - pts : samples_at(order->samples, last).duration;
    if (rank == last && length <= 0 && rank > 0)
        length = pts - order_pts(order, rank - 1);
    return pts + max64(length, 1);
}

int64_t order_from_time(const struct order *order, int64_t time)
{
    int64_t rank;
    FIND_FIRST(rank, 0, order->samples->count, order_pts(order, at) >= time);
    return rank;
}
