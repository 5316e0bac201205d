/* A decoder and its place in a video. It holds on to no video, only to its id.
 * For one thread at a time; all zeros is an unused one. */
#pragma once

#include "core/video/open_video.h"

struct target {
    struct video *video;
    struct selection selection; /* of one frame */
    struct fetch_plan plan;
    struct digest setup; /* equal where one decoder can serve after another */
    bool in_order;       /* the frames that follow will probably be wanted too */
};

/* Does the waiting that it can before a decoder is taken: the samples are fetched. */
bool target_prepare(struct request *req, struct video *video, int64_t frame, int64_t array_end,
                    bool in_order, struct target *out);

struct decode_cursor {
    struct decoder *decoder;
    struct converter *converter;
    struct buffer packet;
    struct digest setup, video;
    int64_t description;
    bool tainted; /* it has seen parameter sets that a restart would not undo */
    bool drained;
    int64_t next;       /* the sample to send */
    int64_t floor;      /* samples of a lower rank are not sent */
    int64_t whole_from; /* frames of a lower rank may be incomplete */
    int64_t latest;     /* the highest rank that was wanted or has come out */
    int64_t kept_rank;
    const struct AVFrame *kept; /* the frame wanted last; NULL after a failure */
};

void decode_cursor_close(struct decode_cursor *playhead);

/* Whether going on from here is right, and no dearer than starting at a keyframe. */
bool decode_cursor_reaches(const struct decode_cursor *playhead, const struct target *target);

/* Sets `kept` to the target's frame. */
bool decode_cursor_decode(struct request *req, struct decode_cursor *playhead,
                          const struct target *target);
