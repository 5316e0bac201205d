/* The order in which a track's packets are displayed. A packet's display index is its place in that
 * order, whether it is shown or not; packets with one pts keep their decode order. Immutable once
 * built. It borrows the track. Packets and display indexes must exist. */
#pragma once

#include "core/container/track.h"

/* The furthest that a packet may be shown from its place in decode order. */
enum { LONGEST_REACH = 255 };

struct order {
    const struct track *track;
    int16_t *moves; /* a display index's packet, less that index; NULL if nothing is reordered */
    int depth;      /* the most packets that are decoded before one and shown after it */
    int reach;      /* the furthest that any is shown from its place */
    bool open_gops; /* some sync packet has leading pictures */
    bool ties;      /* some packets have the same pts */
    int64_t end;    /* of the display indexes, short of the empty packets that some recorders add */
    size_t heap;
};

/* Free the order even if this fails. */
bool order_build(const struct track *track, struct order *out, struct error *err);
void order_free(struct order *order);

static inline int64_t order_packet(const struct order *order, int64_t display_index)
{
    assert(display_index >= 0 && display_index < order->track->count);
    return order->moves ? display_index + order->moves[display_index] : display_index;
}

int64_t order_display_index(const struct order *order, int64_t packet);
int64_t order_pts(const struct order *order, int64_t display_index);
/* From a frame's pts to where it ends: at the next one's pts, and never at its own. */
struct range order_times(const struct order *order, int64_t display_index);

static inline int64_t order_end(const struct order *order, int64_t display_index)
{
    return order_times(order, display_index).end;
}

/* The first display index whose pts is `time` or later; `end` if there is none. */
int64_t order_from_time(const struct order *order, int64_t time);
