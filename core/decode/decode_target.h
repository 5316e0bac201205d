/* One wanted frame, and the bytes that decoding it takes. The functions that wait are called with
 * no decoder in hand. For one thread at a time. */
#pragma once

#include "core/video/random_access.h"

struct decode_target {
    /* The caller sets these, and zeros the rest. */
    struct video *video;
    int64_t frame;
    bool in_order;      /* the frames that follow will probably be wanted too */
    int64_t next_frame; /* if it is above `frame`, those in between are not wanted */
    int64_t array_end;  /* these two are as in decode.h */
    struct range packets;

    struct selection selection;
    int64_t display_index;
    int64_t last_packet;   /* no later one is of use, to this frame or those that follow */
    struct read_hint hint; /* for the selection */
    struct digest setup;   /* equal where one decoder can serve after another */
    bool resumed;          /* a decoder went on to it from an earlier frame */
    bool isolated;         /* decode it from its keyframe, and from no packet that it can spare */

    /* Where a decoder starts that can't go on from its place. Valid with `has_start`. */
    bool has_start;
    struct selection start_selection;
    struct random_access start;

    struct read_hint packet_hint; /* follows the decoder past the selection */
    /* The packet that was waited for. The cache might lose it before a decoder comes free. */
    struct buffer fetched;
    int64_t fetched_number; /* or -1 */
};

/* The display index at which the decoding of a frame, which must exist, starts. */
int64_t decode_floor(const struct video *video, int64_t frame);

/* Selects the packets, and brings a remote video's into the cache: of a large GOP, only a block.
 * Close the target even if this fails. */
bool decode_target_open(struct request *req, struct decode_target *target);
void decode_target_close(struct decode_target *target);

/* Sets the start. Unlike a cut, whose size is fixed, it steps back as far as it takes. */
bool decode_target_read_start(struct request *req, struct decode_target *target);

/* Appends a packet unless that means waiting for a server. Then it sets `missing` instead. */
bool decode_target_read(struct request *req, struct decode_target *target, int64_t number,
                        struct buffer *out, bool *missing);
/* Waits for a packet that was missing, after which decode_target_read is sure to have it. */
bool decode_target_fetch(struct request *req, struct decode_target *target, int64_t number);
