/* Finds out from a codec's own headers whether packets are shown in the order that they come.
 * For H.264, HEVC and MPEG-1, 2 and 4. For one thread at a time. */
#pragma once

#include "core/base/buffer.h"

struct AVCodecParameters;

struct reorder *reorder_new(const struct AVCodecParameters *parameters, struct error *err);
/* Takes NULL too. */
void reorder_free(struct reorder *reorder);

/* Takes the next packet, and says whether it has a picture that is shown before an earlier one.
 * It pads the packet's buffer as libavcodec needs. */
bool reorder_goes_back(struct reorder *reorder, struct buffer *packet, bool keyframe);

struct mpeg_pictures {
    int count;
    bool has_b;
};

/* The pictures in a packet of MPEG-1, 2 or 4. Xvid and DivX put a B-frame into the packet of the
 * picture that it waits for, and leave a filler in its place. Thread-safe. */
struct mpeg_pictures mpeg_pictures_in(struct cursor packet, bool mpeg4);
