#include "core/decode/decoder_pool.h"

#include "core/base/request.h"
#include "core/decode/decode_cursor.h"

#include <stdlib.h>

enum { REMEMBERED = 64, NEAR_FRAMES = 4, FEWEST_SLOTS = 16 };
/* What a decoder holds for each pixel: its pictures, their motion vectors, and a converter. */
enum { BYTES_A_PIXEL = 24, BYTES_BESIDES = 1 << 20 };

struct slot {
    struct decode_cursor playhead;
    bool busy, in_order;
    struct digest video; /* these two are its latest target, and may be read while it is busy */
    int64_t rank;
    int64_t used_at, cost;
};

struct decoder_pool {
    struct io *io;
    pthread_mutex_t lock;
    struct condition freed;
    int cores, busy;
    int64_t clock, cost;
    struct recent_frame {
        struct digest video;
        int64_t rank;
    } recent[REMEMBERED];
    size_t oldest_recent, slot_count;
    struct slot slots[];
};

struct decoder_pool *decoder_pool_new(struct io *io, struct error *err)
{
    int cores = processor_count();
    size_t count = (size_t)max64(FEWEST_SLOTS, 2 * (int64_t)cores);
    struct decoder_pool *decoders =
        allocate(1, sizeof *decoders + count * sizeof(struct slot), err);
    if (decoders)
        *decoders = (struct decoder_pool){
            .io = io, .lock = PTHREAD_MUTEX_INITIALIZER, .cores = cores, .slot_count = count};
    return decoders;
}

void decoder_pool_free(struct decoder_pool *decoders)
{
    if (!decoders)
        return;
    for (size_t i = 0; i < decoders->slot_count; i++)
        decode_cursor_close(&decoders->slots[i].playhead);
    cache_charge(decoders->io->cache, -decoders->cost);
    free(decoders);
}

/* Notes a request, and says whether it follows a recent one: closely, or within its GOP. */
static bool follows_recent(struct decoder_pool *decoders, const struct video *video, int64_t frame)
{
    int64_t rank = video->shown.start + frame;
    int64_t floor = selection_of(&video->order, (struct range){rank, rank + 1}).floor;
    struct recent_frame *found = NULL;
    mutex_lock(&decoders->lock);
    for (struct recent_frame *at = decoders->recent; at < decoders->recent + REMEMBERED; at++)
        if (at->rank < rank && at->rank >= min64(floor, rank - NEAR_FRAMES) &&
            digest_equal(at->video, video->id) && (!found || at->rank > found->rank))
            found = at;
    *(found ? found : &decoders->recent[decoders->oldest_recent++ % REMEMBERED]) =
        (struct recent_frame){video->id, rank};
    mutex_unlock(&decoders->lock);
    return found != NULL;
}

static int64_t cost_of(const struct video *video)
{
    return (int64_t)video->width * video->height * BYTES_A_PIXEL + BYTES_BESIDES;
}

static bool within_budget(const struct decoder_pool *decoders, int64_t more)
{
    return decoders->cost + more <= cache_limit(decoders->io->cache) / 4;
}

/* Lower is better: the nearest decoder that can go on, a warm one that no reader in order needs,
 * another that none needs, a new one, and last the one that has waited longest. */
static int64_t unfitness(const struct decoder_pool *decoders, const struct slot *slot,
                         const struct target *target)
{
    const int64_t step = INT64_C(1) << 58;
    const struct decode_cursor *playhead = &slot->playhead;
    if (decode_cursor_reaches(playhead, target))
        return target->selection.wanted.start - playhead->kept_rank;
    if (!slot->cost)
        return within_budget(decoders, cost_of(target->video)) ? 3 * step : 5 * step;
    bool needed = slot->in_order && !playhead->drained &&
                  decoders->clock - slot->used_at < 4 * (int64_t)REMEMBERED;
    if (needed)
        return 4 * step + slot->used_at;
    return digest_equal(playhead->setup, target->setup) ? 2 * step - slot->used_at
                                                        : 2 * step + slot->used_at;
}

/* NULL means waiting: for a core, or for a decoder that is about to arrive just before the frame.
 */
static struct slot *choose(struct decoder_pool *decoders, const struct target *target)
{
    struct slot *best = NULL;
    int64_t least = INT64_MAX, rank = target->selection.wanted.start;
    bool arriving = false;
    for (size_t i = 0; decoders->busy < decoders->cores && i < decoders->slot_count; i++) {
        struct slot *slot = &decoders->slots[i];
        int64_t value = slot->busy ? INT64_MAX : unfitness(decoders, slot, target);
        arriving |= slot->busy && slot->in_order && digest_equal(slot->video, target->video->id) &&
                    slot->rank <= rank && slot->rank >= rank - NEAR_FRAMES &&
                    slot->rank >= target->selection.floor;
        best = value < least ? slot : best;
        least = min64(value, least);
    }
    return arriving && least > NEAR_FRAMES ? NULL : best;
}

static struct slot *take(struct request *req, struct decoder_pool *decoders,
                         const struct target *target)
{
    struct slot *slot;
    mutex_lock(&decoders->lock);
    while (!(slot = choose(decoders, target)))
        if (!request_wait(req, &decoders->freed, &decoders->lock)) {
            mutex_unlock(&decoders->lock);
            if (req->error.code == ETIMEDOUT)
                error_set(&req->error, ETIMEDOUT,
                          "no decoder came free by the deadline (option timeout=)");
            return NULL;
        }
    int64_t more = cost_of(target->video) - slot->cost;
    decoders->busy++;
    decoders->cost += more;
    slot->cost += more;
    slot->busy = true;
    slot->in_order = target->in_order;
    slot->video = target->video->id;
    slot->rank = target->selection.wanted.start;
    slot->used_at = ++decoders->clock;
    mutex_unlock(&decoders->lock);
    if (more)
        cache_charge(decoders->io->cache, more);
    return slot;
}

/* Past their share of the budget, no more decoders are kept than there are cores. */
static void give_back(struct decoder_pool *decoders, struct slot *slot)
{
    struct decode_cursor surplus = {0};
    int64_t freed = 0;
    int kept = 0;
    mutex_lock(&decoders->lock);
    for (size_t i = 0; i < decoders->slot_count; i++)
        kept += decoders->slots[i].cost > 0;
    if (kept > decoders->cores && !within_budget(decoders, 0)) {
        surplus = slot->playhead;
        freed = slot->cost;
        decoders->cost -= freed;
        *slot = (struct slot){0};
    }
    slot->busy = false;
    decoders->busy--;
    condition_broadcast(&decoders->freed);
    mutex_unlock(&decoders->lock);
    if (freed) {
        decode_cursor_close(&surplus);
        cache_charge(decoders->io->cache, -freed);
    }
}

bool decoder_pool_run(struct request *req, struct decoder_pool *decoders, struct video *video,
                      int64_t frame, int64_t array_end,
                      bool (*use)(struct request *req, void *context,
                                  const struct decoded *decoded),
                      void *context)
{
    if (video->skewed)
        return error_set(&req->error, EREFUSED,
                         "it is turned by %d degrees, which no exact frame can show",
                         video->orientation.rotation);
    bool in_order = array_end ? frame + 1 < array_end
                              : frame >= 0 && frame < video_frame_count(video) &&
                                    follows_recent(decoders, video, frame);
    struct target target;
    struct slot *slot = target_prepare(req, video, frame, array_end, in_order, &target)
                            ? take(req, decoders, &target)
                            : NULL;
    if (!slot)
        return false;
    struct decode_cursor *playhead = &slot->playhead;
    bool ok = decode_cursor_decode(req, playhead, &target) &&
              use(req, context,
                  &(struct decoded){playhead->kept, &video->orientation, playhead->converter});
    give_back(decoders, slot);
    return ok || error_wrap(&req->error, "frame %lld", (long long)frame);
}
