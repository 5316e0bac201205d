/* The presentation order of a video track. A sample's rank is its place in that order, shown or
 * not; samples with one pts keep their decode order. Immutable once built. */
#pragma once

#include "core/container/mp4/samples.h"

/* The furthest that a sample may be shown from its place in decode order. */
enum { LONGEST_REACH = 255 };

struct order {
    const struct samples *samples;
    int16_t *moves; /* a rank's sample, less the rank; NULL if nothing is reordered */
    int depth;      /* the most samples that are decoded before one and shown after it */
    int reach;
    bool open_gops; /* some sync sample has leading pictures */
    size_t heap;
};

/* Free the order even if this fails. */
bool order_build(const struct samples *samples, struct order *out, struct error *err);
void order_free(struct order *order);

static inline int64_t order_packet(const struct order *order, int64_t display_index)
{
    return order->moves ? display_index + order->moves[display_index] : display_index;
}

/* RETIRED: use order_packet */
#define order_sample order_packet

int64_t order_display_index(const struct order *order, int64_t sample);
int64_t order_pts(const struct order *order, int64_t rank);
/* Where a frame ends: at the next one's pts, and never at its own. */
int64_t order_end(const struct order *order, int64_t rank);
/* The first rank whose pts is `time` or later; the count of samples if there is none. */
int64_t order_from_time(const struct order *order, int64_t time);
