/* A sample: frames in a given order, of any number of videos that need not be open. It is planned
 * as a whole: its videos are opened and its bytes fetched at once, and its GOPs are decoded on all
 * cores. Thread-safe. */
#pragma once

#include "core/decode/decode.h"
#include "core/video/location.h"

struct sample_frame {
    struct video_location video;
    int64_t number; /* ENOENT if it is out of range */
};

struct sample {
    int64_t count; /* above 0 */
    /* Gives the frame at a place, quickly and without I/O. It is called only during a call that was
     * given the sample, perhaps on several threads. Frames may come in any order, and repeat. */
    struct sample_frame (*frame)(const void *context, int64_t place);
    const void *context;
    bool names_videos; /* errors say which video is at fault */
};

/* Opens the sample's videos, many at once, and shows each with the first place that has it: one at
 * a time, and in the order of those places. */
struct video_visitor {
    bool (*visit)(struct request *req, void *context, struct video *video, int64_t place);
    void *context;
};
bool sample_each_video(struct request *req, const struct sample *sample,
                       const struct video_visitor *visitor);

/* Gives the sink every frame, with its place as the index: in any order, and on several threads at
 * once. The timeout starts anew after each GOP. */
bool sample_decode(struct request *req, struct decoder_pool *pool, const struct sample *sample,
                   const struct frame_sink *sink);

/* The same for a part of a sample. */
struct sample_part {
    struct range places;
    /* It holds `places`. The bytes of its other frames come along if they lie near. */
    struct range planned;
};
bool sample_decode_part(struct request *req, struct decoder_pool *pool, const struct sample *sample,
                        struct sample_part part, const struct frame_sink *sink);

/* Whether the frame at `place`, which is above 0, is best left to the decoder of the one before.
 * For a video that is not open, that is a guess. No I/O. */
bool sample_goes_on(const struct sample *sample, int64_t place);

/* A sample that outlives the call. It has the frames that sample_decode_part asks for, given these
 * `planned` places. */
struct sample *sample_copy(const struct sample *sample, struct range planned, struct error *err);
/* Takes NULL too. */
void sample_copy_free(struct sample *copy);
