/* Which packets a decoder needs for some frames, from the track's table alone. */
#pragma once

#include "core/video/order.h"

struct selection {
    struct range wanted; /* display indexes */
    int64_t sync;        /* the number of the sync packet to start at */
    int64_t first, last; /* packets; `first` is that sync packet, or the one before it */
    int64_t floor;       /* packets of a lower display index lead `first`, and are left out */
};

/* Starts at the last sync packet that is after the wanted frames in neither order, and goes through
 * the last wanted packet. An open GOP thus holds the next keyframe, and nothing of the GOP before.
 */
struct selection selection_of(const struct order *order, struct range wanted);
/* Moves the start to another sync packet. */
void selection_start_at(const struct order *order, struct selection *selection, int64_t sync);

static inline bool selection_has(const struct order *order, const struct selection *selection,
                                 int64_t display_index)
{
    int64_t packet = order_packet(order, display_index);
    return display_index >= selection->floor && packet >= selection->first &&
           packet <= selection->last;
}

/* No selected packet has this display index, or a higher one. */
static inline int64_t selection_end(const struct order *order, const struct selection *selection)
{
    return min64(selection->last + order->reach + 1, order->track->count);
}

int64_t selection_count(const struct order *order, const struct selection *selection);

/* FFmpeg up to 6.1 loses the frames that closely follow a non-IDR start of H.264 if they are still
 * queued when the file ends. This adds packets until none would be: later ones, or at the end of
 * the track an earlier GOP. Returns whether it added any. */
bool selection_pad(const struct order *order, struct selection *selection);
