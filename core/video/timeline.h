/* The times that selected packets have in a cut. It gives them in parts, in any order, and keeps
 * only a few numbers for each. No I/O. Immutable once open. */
#pragma once

#include "core/container/cut_plan.h"
#include "core/video/selection.h"

/* The most packets in a part.  */
enum { TIMELINE_PART = 4096 };

/* What one edit of a cut shows. Only a clip that crosses edits of its source has several. */
struct timeline_edit {
    struct selection selection;
    int64_t last_duration; /* of its last wanted frame; 0: as in the track */
};

struct timeline {
    struct timeline_edit *edits;
    struct range *shown; /* the pts of each edit's wanted frames */
    size_t edit_count;
    bool seekable;
    struct timeline_part *parts;
    size_t part_count;
    int64_t packets, frames; /* that its selections span, and that they want */
    int64_t first_dts, lead; /* as in struct cut_request */
};

/* With `seekable`, wanted sync packets without leading pictures stay such. Otherwise only the first
 * packet of each edit is one. `user` is as below. Free the timeline even if this fails. */
bool timeline_open(const struct order *order, const void *user, const struct timeline_edit *edits,
                   size_t edit_count, bool seekable, struct timeline *out, struct error *err);
void timeline_free(struct timeline *timeline);
size_t timeline_cost(const struct timeline *timeline);

/* A timeline, and the order that it was opened with or an equal one. */
struct timeline_reader {
    const struct timeline *timeline;
    const struct order *order;
    const void *user; /* optional: a cached value, whose use is noted with each part */
};

/* Sets the track, the parts and the times, for as long as `reader` lasts. Each packet has a pts of
 * its own, and their dts are those pts in order. */
struct cut_request timeline_request(const struct timeline_reader *reader);
