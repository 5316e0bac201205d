/* The times that selected packets have in a cut. It gives them in parts, in any order, and keeps
 * only a few numbers for each. No I/O. Immutable once open. */
#pragma once

#include "core/container/cut_plan.h"
#include "core/video/selection.h"

/* The most packets in a part. A multiple of what may be reordered, so that no part is empty. */
enum { TIMELINE_PART = 4096 };

struct timeline {
    struct selection selection;
    bool seekable;
    size_t part_count;
    struct timeline_mark *marks; /* where each part starts */
    struct range shown;          /* the pts of the wanted frames */
    int64_t first_dts, lead;     /* as in struct cut_request */
};

/* With `seekable`, wanted sync packets without leading pictures stay such. Otherwise only the first
 * packet is one. Free the timeline even if this fails. */
bool timeline_open(const struct order *order, const struct selection *selection, bool seekable,
                   struct timeline *out, struct error *err);
void timeline_free(struct timeline *timeline);
size_t timeline_cost(const struct timeline *timeline);

/* A timeline, and the order that it was opened with or an equal one. */
struct timeline_reader {
    const struct timeline *timeline;
    const struct order *order;
};

/* Sets the track, the parts and the times, for as long as `reader` lasts. Each packet has a pts of
 * its own, and their dts are those pts in order. */
struct cut_request timeline_request(const struct timeline_reader *reader);
