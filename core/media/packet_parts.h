/* Above core/media, one packet is one frame. Some streams have more for a frame than one packet of
 * their codec: this says how those pieces lie in the frame's packet, back to back. */
#pragma once

#include <stdint.h>

enum { MOST_HIDDEN_PARTS = 31 };

/* All zeros is an ordinary packet. */
struct packet_parts {
    /* The packet starts with these packets of the codec, which give no frame, such as VP8's
     * alternate references. */
    int hidden_count;
    int32_t hidden_sizes[MOST_HIDDEN_PARTS];
    /* It ends with a new palette, as libavcodec takes it in side data. */
    int32_t palette_size;
    /* The coded alpha plane follows it, outside its size. */
    int32_t alpha_size;
};
