/* The times that selected packets have in a cut. No I/O. */
#pragma once

#include "core/video/selection.h"

struct timeline {
    /* In decode order. Each has a pts of its own, and their dts are those pts in order. Only those
     * at which a demuxer may start are `sync`. */
    struct packet *packets;
    size_t count;
    struct range shown; /* the pts of the wanted frames */
};

/* With `seekable`, wanted sync packets without leading pictures stay such. Otherwise only the first
 * packet is one. The caller frees `packets`, also if this fails. */
bool timeline_make(const struct order *order, const struct selection *selection, bool seekable,
                   struct timeline *out, struct error *err);
