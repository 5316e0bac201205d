/* Hands out decoders. As many run at once as there are cores, or `threads`, and each is kept at its
 * place for the frames that follow. Their memory counts against the cache's budget, up to a quarter
 * of it. Thread-safe; a forked child forgets the decoders that were running. Outside core/decode,
 * use decode.h. */
#pragma once

#include "core/base/queue.h"
#include "core/io/io.h"

struct decode_cursor;
struct decode_target;
struct shelf;
struct video;

struct decoder_pool *decoder_pool_new(struct io *io, struct error *err);
/* Takes NULL too. Free it before `io`, with no ticket out. */
void decoder_pool_free(struct decoder_pool *pool);

/* How many decoders run at once. */
int decoder_pool_cores(const struct decoder_pool *pool);
/* How many pictures have been decoded. */
int64_t decoder_pool_pictures(struct decoder_pool *pool);
/* Adds to that. */
void decoder_pool_count(struct decoder_pool *pool, int64_t pictures);
/* Where decoded frames wait for their readers. It is freed with the pool. */
struct shelf *decoder_pool_shelf(const struct decoder_pool *pool);

/* Notes that a frame, which must exist, is wanted. Says whether it follows a recent one: closely,
 * or within its GOP. */
bool decoder_pool_note_frame(struct decoder_pool *pool, const struct video *video, int64_t frame);

/* One thread's use of the pool, over one or more turns at a decoder. Set `pool` and `target`,
 * zero the rest, don't move it, and give it back in any case. */
struct decoder_ticket {
    struct queue_place place; /* for the pool; kept from the first turn to the last */
    struct decoder_pool *pool;
    const struct decode_target *target;

    struct decode_cursor *cursor; /* during a turn; else NULL */
    bool same_cursor;             /* it is the one that was paused, and nobody has used it since */

    /* For the pool: */
    const struct request *request; /* NULL unless it has a place */
    struct condition called;
    bool waiting;
    struct decoder_slot *slot;
    int losses;        /* of a paused decoder, to other targets */
    int frames;        /* that it has kept its decoder for */
    bool pins;         /* so its present one is not to be lost */
    int64_t served_at; /* its first turn began; or 0 */
};

/* Waits for a turn, in the order of first asking. The deadline moves while those ahead advance. It
 * succeeds without a `cursor` if no decoder can go on to the target and the target has no start
 * yet: read that, and ask again. */
bool decoder_pool_take(struct request *req, struct decoder_ticket *ticket);

/* Keeps the turn for the ticket's target, which is now a frame that the cursor reaches. After many
 * frames it gives the ticket back instead, if other work waits. */
void decoder_pool_go_on(struct decoder_ticket *ticket);

/* Ends a turn but keeps the ticket's place, for a new target that has its start: take the next turn
 * at once. A core that passes to a sleeping thread often stands idle for milliseconds. So it passes
 * only now and then, or to those who wait for a lone frame; this then gives the ticket back. */
void decoder_pool_move_on(struct decoder_ticket *ticket);

/* Ends a turn, to wait for bytes. The decoder counts as idle, but is the last to be given to
 * another target. A ticket that keeps losing it gets one that stays its own, so that a GOP which is
 * larger than the cache comes to its end. Such decoders are in addition to one for each core. */
void decoder_pool_pause(struct decoder_ticket *ticket);

void decoder_pool_give_back(struct decoder_ticket *ticket);
