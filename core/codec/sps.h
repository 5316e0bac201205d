/* Sequence parameter sets of H.264 and HEVC: the picture's size, and whether frames are reordered.
 * No I/O, no allocation. */
#pragma once

#include "core/base/cursor.h"

struct sps {
    int width, height;
    enum { REORDER_UNKNOWN, REORDER_NEVER, REORDER_DECLARED } reorder;
    bool one_layer; /* no temporal sub-layers: what isn't a reference can be skipped */
    bool fields;    /* H.264 pictures may be single fields */
    bool separate_planes;
    unsigned frame_num_bits;
    unsigned order_bits; /* of the picture order count in a slice header; 0 if it has none */
};

/* `unit` is the whole NAL unit. The result is all zeros if it doesn't parse. */
struct sps sps_parse_h264(struct cursor unit);
struct sps sps_parse_hevc(struct cursor unit);
