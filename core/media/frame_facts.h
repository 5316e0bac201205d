/* What framing.h learns of a frame as it passes, and frame_times.h needs of them all. Plain data,
 * which a build may store for itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct frame_facts {
    /* As the demuxer gave them, in the stream's time base. Either time may be AV_NOPTS_VALUE. */
    int64_t pts, dts;
    int32_t duration; /* 0 if unknown */

    int32_t order; /* with `ordered`: frames are shown by this, from one `new_order` to the next */
    bool ordered, new_order;

    bool sync;    /* by the bitstream, decoding can start here. The first frame always has it */
    bool discard; /* the container's edit list hides it */
    bool astray;  /* a decoder that starts at the latest sync frame makes it wrongly */
};
