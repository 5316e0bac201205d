/* Which samples a decoder needs for some frames, from the tables alone. */
#pragma once

#include "core/video/order.h"

struct selection {
    struct range wanted; /* ranks */
    int64_t sync;        /* the number of the sync sample to start at */
    int64_t first, last; /* samples; `first` is that sync sample, or the one before it */
    int64_t floor;       /* samples of a lower rank lead `first`, and are left out */
};

/* Starts at the last sync sample that is after the wanted frames in neither order, and goes through
 * the last wanted sample. An open GOP thus holds the next keyframe, and nothing of the GOP before.
 */
struct selection selection_of(const struct order *order, struct range wanted);
void selection_start_at(const struct order *order, struct selection *selection, int64_t sync);

static inline bool selection_has_rank(const struct order *order, const struct selection *selection,
                                      int64_t rank)
{
    int64_t sample = order_sample(order, rank);
    return rank >= selection->floor && sample >= selection->first && sample <= selection->last;
}

int64_t selection_count(const struct order *order, const struct selection *selection);

/* FFmpeg up to 6.1 loses the frames that closely follow a non-IDR start of H.264 if they are still
 * queued when the file ends. This adds samples until none would be: later ones, or at the end of
 * the track an earlier GOP. Returns whether it added any. */
bool selection_pad(const struct order *order, struct selection *selection);
