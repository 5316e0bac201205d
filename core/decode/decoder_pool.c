#include "core/decode/decoder_pool.h"

#include "core/decode/decode_cursor.h"
#include "core/decode/shelf.h"
#include "core/video/packets.h"

#include <assert.h>
#include <stdlib.h>

enum { REMEMBERED = 64, NEAR_FRAMES = 4, FEWEST_SLOTS = 16, LOSSES_BEFORE_PINNING = 2 };
enum { MOST_CORES = 1024 };
/* How many frames may go ahead of the first in the queue, for a decoder that is just before them.
 */
enum { MOST_PASSES = 32 };
#define TIME_SLICE MILLISECONDS(25)
/* What a decoder holds for each pixel: its pictures, their motion vectors, and a converter. */
enum { BYTES_A_PIXEL = 24, BYTES_BESIDES = 1 << 20 };

struct decoder_slot {
    struct decode_cursor cursor; /* the ticket's alone while it is running */
    /* Running or paused; NULL if idle. It lies on another thread's stack: use it under the lock. */
    const struct decoder_ticket *ticket;
    bool running, pinned;
    /* Of its latest target: */
    bool in_order;
    struct digest video;
    int64_t display_index;

    int64_t used_at;
    int64_t cost; /* 0 without a decoder */
};

struct recent_frame {
    struct digest video;
    int64_t display_index;
};

struct decoder_pool {
    struct io *io;
    struct shelf *shelf;
    pthread_mutex_t lock;
    struct queue queue; /* every ticket that is out, waiting or not */
    struct fork_hook fork_hook;
    int cores, running, pinned, passes;
    int64_t clock, cost;
    _Atomic int64_t pictures;
    struct recent_frame recent[REMEMBERED];
    size_t oldest_recent, slot_count;
    struct decoder_slot slots[];
};

/* A running decoder is in no state to be used or freed. A paused one is whole, and will restart. */
static void forget_tickets(void *context)
{
    struct decoder_pool *pool = context;
    pool->queue = (struct queue){0};
    pool->running = 0;
    pool->pinned = 0;
    for (size_t i = 0; i < pool->slot_count; i++) {
        struct decoder_slot *slot = &pool->slots[i];
        if (slot->running)
            slot->cursor = (struct decode_cursor){0};
        if (slot->ticket)
            *slot = (struct decoder_slot){.cursor = slot->cursor, .cost = slot->cost};
    }
}

static int64_t share_of_budget(const struct decoder_pool *pool)
{
    return cache_limit(pool->io->cache) / 4;
}

/* A decoder for each core is needed whatever the budget. Charging more would starve the caches. */
static int64_t charge_of(const struct decoder_pool *pool)
{
    return min64(pool->cost, share_of_budget(pool));
}

struct decoder_pool *decoder_pool_new(struct io *io, struct error *err)
{
    int cores = processor_count();
    if (io->options.threads)
        cores = (int)min64(io->options.threads, MOST_CORES);
    size_t count = (size_t)max64(FEWEST_SLOTS, 2 * (int64_t)cores);
    struct decoder_pool *pool = allocate(1, sizeof *pool + count * sizeof *pool->slots, err);
    if (!pool)
        return NULL;
    pool->shelf = shelf_new(io, cores, err);
    if (!pool->shelf) {
        free(pool);
        return NULL;
    }
    pool->io = io;
    pool->cores = cores;
    pool->slot_count = count;
    fork_hook_add(&pool->fork_hook, forget_tickets, pool);
    return pool;
}

void decoder_pool_free(struct decoder_pool *pool)
{
    if (!pool)
        return;
    shelf_free(pool->shelf);
    fork_hook_remove(&pool->fork_hook);
    for (size_t i = 0; i < pool->slot_count; i++) {
        assert(!pool->slots[i].ticket);
        decode_cursor_close(&pool->slots[i].cursor);
    }
    cache_charge(pool->io->cache, -charge_of(pool));
    free(pool);
}

int decoder_pool_cores(const struct decoder_pool *pool)
{
    return pool->cores;
}

int64_t decoder_pool_pictures(struct decoder_pool *pool)
{
    return pool->pictures;
}

void decoder_pool_count(struct decoder_pool *pool, int64_t pictures)
{
    pool->pictures += pictures;
}

struct shelf *decoder_pool_shelf(const struct decoder_pool *pool)
{
    return pool->shelf;
}

bool decoder_pool_note_frame(struct decoder_pool *pool, const struct video *video, int64_t frame)
{
    struct recent_frame wanted = {video_id(video), video_display_index(video, frame)};
    int64_t lowest = min64(decode_floor(video, frame), wanted.display_index - NEAR_FRAMES);
    struct recent_frame *found = NULL;
    mutex_lock(&pool->lock);
    for (struct recent_frame *at = pool->recent; at < pool->recent + REMEMBERED; at++) {
        if (at->display_index < lowest || at->display_index >= wanted.display_index ||
            !digest_equal(at->video, wanted.video))
            continue;
        if (!found || at->display_index > found->display_index)
            found = at;
    }
    if (found)
        *found = wanted;
    else
        pool->recent[pool->oldest_recent++ % REMEMBERED] = wanted;
    mutex_unlock(&pool->lock);
    return found != NULL;
}

static int64_t cost_of(const struct video *video)
{
    const struct video_picture *picture = video_picture(video);
    return (int64_t)picture->width * picture->height * BYTES_A_PIXEL + BYTES_BESIDES;
}

static bool within_budget(const struct decoder_pool *pool, int64_t more)
{
    return pool->cost + more <= share_of_budget(pool);
}

static int unpinned_decoders(const struct decoder_pool *pool)
{
    int count = 0;
    for (size_t i = 0; i < pool->slot_count; i++)
        count += pool->slots[i].cost > 0 && !pool->slots[i].pinned;
    return count;
}

/* The order in which slots are chosen. */
enum slot_preference {
    SLOT_REACHES,    /* the nearest first */
    SLOT_WARM,       /* it has the right setup, and no reader in order needs it; the latest first */
    SLOT_SPARE,      /* another that none needs; from here on, the one that has waited longest */
    SLOT_NEW,        /* within the budget */
    SLOT_NEEDED,     /* by a reader in order */
    SLOT_PAUSED,     /* if there is a decoder for each core */
    SLOT_NEW_BEYOND, /* the budget */
    SLOT_PAUSED_FEW, /* if there is not */
};

static int64_t score(enum slot_preference preference, int64_t detail)
{
    return ((int64_t)preference << 58) + detail;
}

/* Lower is better. The slot is not running. */
static int64_t score_of(const struct decoder_pool *pool, const struct decoder_slot *slot,
                        const struct decode_target *target)
{
    const struct decode_cursor *cursor = &slot->cursor;
    if (slot->ticket) {
        bool few = unpinned_decoders(pool) < pool->cores;
        return score(few ? SLOT_PAUSED_FEW : SLOT_PAUSED, slot->used_at);
    }
    if (decode_cursor_reaches(cursor, target))
        return score(SLOT_REACHES, target->display_index - cursor->kept_index);
    if (!slot->cost)
        return score(within_budget(pool, cost_of(target->video)) ? SLOT_NEW : SLOT_NEW_BEYOND, 0);
    if (slot->in_order && !cursor->drained && pool->clock - slot->used_at < 4 * (int64_t)REMEMBERED)
        return score(SLOT_NEEDED, slot->used_at);
    if (digest_equal(cursor->setup, target->setup))
        return score(SLOT_WARM, pool->clock - slot->used_at);
    return score(SLOT_SPARE, slot->used_at);
}

/* Whether a decoder is about to arrive just before the frame. A paused one is worth waiting for
 * only to a reader in order, who needs the bytes that it waits for. */
static bool is_arriving(const struct decoder_slot *slot, const struct decode_target *target)
{
    if (!slot->ticket || !slot->in_order || target->isolated ||
        !(slot->running || target->in_order))
        return false;
    int64_t lowest = max64(target->display_index - NEAR_FRAMES, target->selection.floor);
    return slot->display_index >= lowest && slot->display_index <= target->display_index &&
           digest_equal(slot->video, video_id(target->video));
}

/* What a ticket would do with a free core. With neither `slot` nor `needs_start`, it would wait. */
struct slot_choice {
    struct decoder_slot *slot;
    bool needs_start;
    int64_t steps; /* frames that the slot's decoder has to give, if they are few; else 0 */
};

static struct slot_choice choose_other(struct decoder_pool *pool,
                                       const struct decode_target *target)
{
    struct decoder_slot *best = NULL;
    int64_t least = INT64_MAX;
    bool arriving = false;
    for (struct decoder_slot *slot = pool->slots; slot < pool->slots + pool->slot_count; slot++) {
        arriving |= is_arriving(slot, target);
        if (slot->running || slot->pinned)
            continue;
        int64_t value = score_of(pool, slot, target);
        if (value < least) {
            least = value;
            best = slot;
        }
    }
    if (arriving && least > score(SLOT_REACHES, NEAR_FRAMES))
        return (struct slot_choice){0};
    if (least >= score(SLOT_WARM, 0) && !target->has_start)
        return (struct slot_choice){.needs_start = true};
    return (struct slot_choice){.slot = best,
                                .steps = least <= score(SLOT_REACHES, NEAR_FRAMES) ? least + 1 : 0};
}

static bool wants_pin(const struct decoder_ticket *ticket)
{
    return !ticket->pins && ticket->losses >= LOSSES_BEFORE_PINNING;
}

static bool lacks_pin(const struct decoder_ticket *ticket)
{
    return wants_pin(ticket) && ticket->pool->pinned == ticket->pool->cores;
}

static struct slot_choice choose(struct decoder_ticket *ticket)
{
    if (ticket->slot && ticket->slot->ticket != ticket) {
        ticket->slot = NULL;
        ticket->losses++;
    }
    if (ticket->slot)
        return (struct slot_choice){.slot = ticket->slot};
    struct slot_choice choice = choose_other(ticket->pool, ticket->target);
    if (lacks_pin(ticket))
        choice.slot = NULL;
    return choice;
}

struct next_turn {
    struct decoder_ticket *ticket; /* NULL if nobody can go on */
    bool passes;                   /* it is not the first that could */
};

/* The first in the queue that can go on, unless a decoder stands just before another's frame: that
 * takes moments now, and a whole GOP once the decoder has been given away. Of such equals, one that
 * is `awake` goes, which spares a change of threads. */
static struct next_turn next_turn(struct decoder_pool *pool, const struct decoder_ticket *awake)
{
    struct next_turn next = {0};
    if (pool->running == pool->cores)
        return next;
    int64_t fewest = INT64_MAX;
    for (struct queue_place *place = pool->queue.first; place; place = place->next) {
        struct decoder_ticket *ticket = (struct decoder_ticket *)place;
        if (!ticket->waiting)
            continue;
        struct slot_choice choice = choose(ticket);
        if (!choice.slot && !choice.needs_start)
            continue;
        int64_t steps = choice.steps ? choice.steps : INT64_MAX;
        if (!next.ticket || steps < fewest || (choice.steps == fewest && ticket == awake)) {
            next = (struct next_turn){ticket, next.ticket != NULL};
            fewest = steps;
        }
        if (pool->passes >= MOST_PASSES)
            break;
    }
    return next;
}

static void wake_next(struct decoder_pool *pool)
{
    struct decoder_ticket *ticket = next_turn(pool, NULL).ticket;
    if (ticket)
        condition_signal(&ticket->called);
}

/* Returns by how much the pool's charge has grown. */
static int64_t start_turn(struct decoder_ticket *ticket, struct decoder_slot *slot)
{
    struct decoder_pool *pool = ticket->pool;
    const struct decode_target *target = ticket->target;
    assert(!slot->running && pool->running < pool->cores);
    if (wants_pin(ticket)) {
        ticket->pins = true;
        slot->pinned = true;
        pool->pinned++;
    }
    ticket->same_cursor = slot == ticket->slot;
    ticket->slot = slot;
    ticket->cursor = &slot->cursor;
    if (!ticket->served_at)
        ticket->served_at = clock_now();

    int64_t charged = charge_of(pool);
    int64_t more = cost_of(target->video) - slot->cost;
    pool->running++;
    pool->cost += more;
    slot->cost += more;
    slot->ticket = ticket;
    slot->running = true;
    slot->in_order = target->in_order;
    slot->video = video_id(target->video);
    slot->display_index = target->display_index;
    slot->used_at = ++pool->clock;
    return charge_of(pool) - charged;
}

/* When those that the ticket waits for last got on. If they are paused for a stalled server, the
 * decoding of others must not keep it waiting. */
static int64_t latest_move(const struct decoder_ticket *ticket)
{
    const struct decoder_pool *pool = ticket->pool;
    int64_t of_all = pool->queue.moved_at, of_awaited = -1;
    for (size_t i = 0; i < pool->slot_count; i++) {
        const struct decoder_slot *slot = &pool->slots[i];
        if (!slot->ticket || slot->ticket == ticket)
            continue;
        int64_t moved_at = slot->ticket->request->moved_at;
        if (slot->running)
            of_all = max64(of_all, moved_at);
        if (lacks_pin(ticket) ? slot->pinned : !ticket->slot && is_arriving(slot, ticket->target))
            of_awaited = max64(of_awaited, moved_at);
    }
    return of_awaited >= 0 ? of_awaited : of_all;
}

/* Leaves `choice` with a slot, or with the need for a start, which is read ahead of the turn. */
static bool await_turn(struct request *req, struct decoder_ticket *ticket,
                       struct slot_choice *choice)
{
    struct decoder_pool *pool = ticket->pool;
    struct patience patience = request_patience(req);
    for (;;) {
        *choice = choose(ticket);
        if (choice->needs_start)
            return true;
        struct next_turn next = next_turn(pool, ticket);
        if (next.ticket == ticket) {
            pool->passes = next.passes ? pool->passes + 1 : 0;
            return true;
        }
        if (next.ticket)
            condition_signal(&next.ticket->called);
        if (!request_check(req))
            return false;
        request_doze(req, patience, &ticket->called, &pool->lock);
        request_credit(req, patience, latest_move(ticket));
    }
}

bool decoder_pool_take(struct request *req, struct decoder_ticket *ticket)
{
    assert(!ticket->cursor && (!ticket->request || ticket->request == req));
    struct decoder_pool *pool = ticket->pool;
    struct slot_choice choice;
    int64_t more = 0;
    mutex_lock(&pool->lock);
    if (!ticket->request)
        queue_join(req, &pool->queue, &ticket->place);
    ticket->request = req;
    ticket->waiting = true;
    bool ok = await_turn(req, ticket, &choice);
    ticket->waiting = false;
    if (ok && choice.slot)
        more = start_turn(ticket, choice.slot);
    wake_next(pool);
    mutex_unlock(&pool->lock);
    if (more)
        cache_charge(pool->io->cache, more);
    if (!ok && req->error.code == ETIMEDOUT)
        return error_set(&req->error, ETIMEDOUT,
                         "no decoder came free by the deadline (option timeout=)");
    return ok;
}

/* Requests with one parent work for the same reader. */
static bool keeps_others_waiting(const struct decoder_ticket *ticket)
{
    const struct request *parent = ticket->request->parent;
    for (struct queue_place *place = ticket->pool->queue.first; place; place = place->next) {
        const struct decoder_ticket *other = (struct decoder_ticket *)place;
        if (other->waiting && (!parent || other->request->parent != parent))
            return true;
    }
    return false;
}

void decoder_pool_go_on(struct decoder_ticket *ticket)
{
    struct decoder_pool *pool = ticket->pool;
    assert(ticket->cursor);
    mutex_lock(&pool->lock);
    ticket->same_cursor = false;
    ticket->slot->in_order = ticket->target->in_order;
    ticket->slot->display_index = ticket->target->display_index;
    ticket->frames++;
    bool yields = ticket->frames > MOST_PASSES && keeps_others_waiting(ticket);
    if (yields)
        pool->passes = MOST_PASSES;
    mutex_unlock(&pool->lock);
    if (yields)
        decoder_pool_give_back(ticket);
}

static void end_turn(struct decoder_ticket *ticket)
{
    assert(ticket->slot->ticket == ticket && ticket->slot->running);
    ticket->slot->running = false;
    ticket->cursor = NULL;
    ticket->pool->running--;
    ticket->pool->queue.moved_at = max64(ticket->pool->queue.moved_at, ticket->request->moved_at);
}

void decoder_pool_pause(struct decoder_ticket *ticket)
{
    struct decoder_pool *pool = ticket->pool;
    assert(ticket->cursor && !ticket->cursor->kept);
    mutex_lock(&pool->lock);
    end_turn(ticket);
    wake_next(pool);
    mutex_unlock(&pool->lock);
}

/* Past their share of the budget, no more decoders are kept than there are cores. So this may move
 * the slot's content to `surplus`. */
static void make_idle(struct decoder_pool *pool, struct decoder_slot *slot,
                      struct decoder_slot *surplus)
{
    pool->pinned -= slot->pinned;
    slot->pinned = false;
    slot->ticket = NULL;
    if (within_budget(pool, 0) || unpinned_decoders(pool) <= pool->cores)
        return;
    pool->cost -= slot->cost;
    *surplus = *slot;
    *slot = (struct decoder_slot){0};
}

static bool has_to_yield(const struct decoder_ticket *ticket)
{
    bool is_late = clock_now() - ticket->served_at >= TIME_SLICE;
    for (struct queue_place *place = ticket->pool->queue.first; place; place = place->next) {
        const struct decoder_ticket *other = (struct decoder_ticket *)place;
        if (other->waiting && (is_late || !other->target->array_end))
            return true;
    }
    return false;
}

static void give_up_decoder(struct decoder_ticket *ticket, bool may_stay)
{
    struct decoder_pool *pool = ticket->pool;
    struct decoder_slot surplus = {0};
    mutex_lock(&pool->lock);
    int64_t charged = charge_of(pool);
    if (ticket->cursor)
        end_turn(ticket);
    if (ticket->slot && ticket->slot->ticket == ticket)
        make_idle(pool, ticket->slot, &surplus);
    int64_t less = charged - charge_of(pool);
    ticket->slot = NULL;
    ticket->losses = 0;
    ticket->frames = 0;
    ticket->pins = false;
    if (!may_stay || has_to_yield(ticket)) {
        queue_leave(&pool->queue, &ticket->place);
        ticket->request = NULL;
        ticket->served_at = 0;
        wake_next(pool);
    }
    mutex_unlock(&pool->lock);
    if (surplus.cost)
        decode_cursor_close(&surplus.cursor);
    if (less)
        cache_charge(pool->io->cache, -less);
}

void decoder_pool_move_on(struct decoder_ticket *ticket)
{
    assert(ticket->cursor && ticket->target->has_start);
    give_up_decoder(ticket, true);
}

void decoder_pool_give_back(struct decoder_ticket *ticket)
{
    if (ticket->request)
        give_up_decoder(ticket, false);
}
