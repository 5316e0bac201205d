/* Exact frames by number. A frame that fails to decode is an error, never its neighbour.
 *
 * Frames are decoded video by video in ascending order, so those of one GOP share a fetch and a
 * turn at a decoder. Bytes are fetched before a decoder is taken. If it needs more, it goes back to
 * the pool until they have come, so a stalled server delays only its own readers. Thread-safe. */
#pragma once

#include "core/base/numbers.h"
#include "core/decode/decode_target.h"
#include "core/decode/decoder_pool.h"
#include "core/media/converter.h"

struct video_frame {
    struct video *video;
    int64_t number; /* ENOENT if it is out of range */
};

struct frame_list {
    const struct video_frame *frames; /* in any order, and a frame may come more than once */
    size_t count;
    /* If all are of one video, and every frame up to this one will be wanted, now or in a later
     * call: those then come in one request, and start no readahead. Else 0. */
    int64_t array_end;
    /* With `array_end`: the packets to fetch in that request, if the caller has chosen them. */
    struct range packets;
};

/* Whether the decoder that reaches a frame goes on to `next`, which is not before it. */
bool decode_shares_gop(const struct video *video, int64_t frame, int64_t next);

/* A frame on loan, with a converter to convert it. */
struct decoded {
    size_t index; /* in the list */
    const struct AVFrame *frame;
    const struct orientation *orientation;
    struct converter *converter;
};

/* `use` runs while a decoder is held, so it must not wait. */
struct frame_sink {
    bool (*use)(void *context, const struct decoded *decoded, struct error *err);
    void *context;
};
bool decode_each(struct request *req, struct decoder_pool *pool, const struct frame_list *list,
                 const struct frame_sink *sink);

/* The same for one list after another, under one request. A decoder is held from the first list to
 * the end, so the caller must not wait in between. Don't move a run. */
struct decode_run {
    struct decoder_ticket ticket;
    struct decode_target target;
};
void decode_run_begin(struct decode_run *run, struct decoder_pool *pool);
bool decode_run_list(struct request *req, struct decode_run *run, const struct frame_list *list,
                     const struct frame_sink *sink);
void decode_run_end(struct decode_run *run);
