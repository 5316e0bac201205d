/* A decoder and its place in a video. It holds on to no video, only to its id, and never waits for
 * a server. For one thread at a time; all zeros is an unused one. */
#pragma once

#include "core/decode/decode_target.h"

struct decode_cursor {
    struct decoder *decoder;
    struct converter *converter;
    struct buffer packet;
    struct digest setup, video;
    int codec;
    bool tainted; /* it has seen parameter sets that a restart would not undo, or has failed */
    bool drained;
    int64_t next;     /* the packet to send */
    int64_t pictures; /* sent; the pool collects this count */
    /* Display indexes: */
    int64_t floor;      /* packets below it are not sent */
    int64_t whole_from; /* frames below it may be incomplete */
    int64_t latest;     /* the highest that was wanted, was skipped or has come out */
    int64_t kept_index;
    /* The frame wanted last. NULL on the way to one and after a failure: any other target then
     * makes it start afresh. */
    const struct AVFrame *kept;
};

void decode_cursor_close(struct decode_cursor *cursor);

/* Whether going on from here is right, and no dearer than starting at a keyframe. */
bool decode_cursor_reaches(const struct decode_cursor *cursor, const struct decode_target *target);

/* Decodes until `kept` is the target's frame, and sets `missing` to -1; or stops at a packet that
 * must be fetched, and sets `missing` to its number. Say `go_on` if it last stopped so for this
 * target. Else it must reach the target, or the target must have a start. The time that
 * decoding takes does not count against the deadline. */
bool decode_cursor_run(struct request *req, struct decode_cursor *cursor,
                       struct decode_target *target, bool go_on, int64_t *missing);
