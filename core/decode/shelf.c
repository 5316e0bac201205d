#include "core/decode/shelf.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MOST_WINDOWS = 256,
    GROWTH = 4,       /* a long array is decoded ahead by so many times what was read in order */
    FIRST_REACH = 32, /* frames of a long array that are decoded before its first read */
};
#define REACH_A_CORE MIB(48)
/* How far a read may overtake another. */
#define SLACK MIB(1)
/* Readers come back to so much of a file's start, whose frames stay until their window is read.
 * It is what the kernel reads for POSIX_FADV_WILLNEED. */
#define REREAD MIB(1)
#define ABANDONED_AFTER SECONDS(2)

struct window_slot {
    uint8_t *pixels;
    int64_t in_order, stray; /* the bytes that were read: from its start on, and elsewhere */
    int readers;
    bool awaited, gone;
};

struct window {
    TAILQ_ENTRY(window) link;
    struct shelf_array array;
    struct range places;
    int64_t run;    /* frames that were read in order before it */
    int64_t serial; /* higher for later windows */
    int64_t unread; /* frames */
    int64_t used_at;
    int users, waiters;
    bool listed, begun, filling;
    bool damaged; /* it failed for a fault of the data */
    struct request request;
    struct condition changed;
    struct window_slot slots[];
};

TAILQ_HEAD(window_list, window);

struct shelf {
    struct cache *cache;
    int64_t room;  /* for frames that no read needs yet */
    int64_t reach; /* the part of that which one reader may have */
    pthread_mutex_t lock;
    struct window_list windows; /* the one that was used last comes first */
    int64_t listed, alive, serial;
    int64_t held, charged;
    struct condition emptied;
    struct fork_hook fork_hook;
};

/* Charging may evict, which must not happen under a lock. */
static void unlock_and_charge(struct shelf *shelf)
{
    struct cache *cache = shelf->cache;
    int64_t more = shelf->held - shelf->charged;
    shelf->charged = shelf->held;
    mutex_unlock(&shelf->lock);
    if (more)
        cache_charge(cache, more);
}

static struct window_slot *slot_at(struct window *window, int64_t place)
{
    assert(place >= window->places.start && place < window->places.end);
    return &window->slots[place - window->places.start];
}

static void clear_slot(struct window *window, struct window_slot *slot)
{
    if (slot->gone || slot->readers)
        return;
    free(slot->pixels);
    slot->pixels = NULL;
    slot->gone = true;
    window->array.shelf->held -= window->array.frame_size;
}

static void clear_slots(struct window *window)
{
    for (int64_t i = 0; i < range_length(window->places); i++)
        clear_slot(window, &window->slots[i]);
}

static void free_if_unused(struct window *window)
{
    if (window->listed || window->users)
        return;
    struct shelf *shelf = window->array.shelf;
    clear_slots(window);
    free(window);
    if (--shelf->alive == 0)
        condition_broadcast(&shelf->emptied);
}

static void unlist(struct window *window)
{
    struct shelf *shelf = window->array.shelf;
    TAILQ_REMOVE(&shelf->windows, window, link);
    shelf->listed--;
    window->listed = false;
}

static void drop(struct window *window)
{
    unlist(window);
    if (window->begun && window->filling && !window->request.parent)
        request_cancel(&window->request);
    free_if_unused(window);
}

/* What the parent's threads were using is never freed. */
static void forget_work(void *context)
{
    struct shelf *shelf = context;
    mutex_lock(&shelf->lock);
    shelf->emptied = (struct condition){0};
    for (struct window *at = TAILQ_FIRST(&shelf->windows), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        unlist(at);
        free_if_unused(at);
    }
    shelf->alive = 0;
    shelf->held = 0;
    mutex_unlock(&shelf->lock);
}

struct shelf *shelf_new(struct io *io, int cores, struct error *err)
{
    struct shelf *shelf = allocate(1, sizeof *shelf, err);
    if (!shelf)
        return NULL;
    shelf->cache = io->cache;
    shelf->room = cache_limit(io->cache) / 2;
    shelf->reach = min64(shelf->room / 2, cores * REACH_A_CORE);
    TAILQ_INIT(&shelf->windows);
    fork_hook_add(&shelf->fork_hook, forget_work, shelf);
    return shelf;
}

/* The wait ends with the fillers, whose requests are cancelled. */
void shelf_free(struct shelf *shelf)
{
    if (!shelf)
        return;
    fork_hook_remove(&shelf->fork_hook);
    mutex_lock(&shelf->lock);
    for (struct window *at = TAILQ_FIRST(&shelf->windows), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        drop(at);
    }
    while (shelf->alive)
        condition_wait(&shelf->emptied, &shelf->lock);
    unlock_and_charge(shelf);
    free(shelf);
}

static struct window *first_of(const struct shelf_array *array, struct window *from)
{
    while (from && !digest_equal(from->array.id, array->id))
        from = TAILQ_NEXT(from, link);
    return from;
}

#define FOR_EACH_WINDOW(at, array)                                                            \
    for (struct window * (at) = first_of(array, TAILQ_FIRST(&(array)->shelf->windows)); (at); \
         (at) = first_of(array, TAILQ_NEXT(at, link)))

/* Sets `holder` too, unless it returns the end. */
static int64_t first_held(const struct shelf_array *array, struct range places,
                          struct window **holder)
{
    FOR_EACH_WINDOW(window, array)
    {
        struct range shared = range_overlap(places, window->places);
        while (shared.start < shared.end && slot_at(window, shared.start)->gone)
            shared.start++;
        if (shared.start < shared.end) {
            places.end = shared.start;
            *holder = window;
        }
    }
    return places.end;
}

int64_t shelf_first_held(const struct shelf_array *array, struct range places)
{
    struct window *holder;
    mutex_lock(&array->shelf->lock);
    int64_t place = first_held(array, places, &holder);
    mutex_unlock(&array->shelf->lock);
    return place;
}

/* Drops the least recently used, until `bytes` more would stay within `limit`. */
static void make_room(struct shelf *shelf, int64_t bytes, int64_t limit, int64_t used_before)
{
    struct window *next;
    for (struct window *at = TAILQ_LAST(&shelf->windows, window_list); at; at = next) {
        next = TAILQ_PREV(at, window_list, link);
        bool crowded = shelf->listed >= MOST_WINDOWS;
        if (!crowded && (shelf->held + bytes <= limit || at->used_at >= used_before))
            return;
        if (!at->users && (crowded || at->unread))
            drop(at);
    }
}

/* Where a window from `start` may end, if it would like to at `end`. */
static int64_t fit(const struct shelf_array *array, int64_t start, int64_t end)
{
    struct shelf *shelf = array->shelf;
    int64_t most = clamp64(shelf->reach / 2 / array->frame_size, 1, SHORT_ARRAY);
    end = min64(min64(end, start + most), array->count);
    struct window *holder;
    end = first_held(array, (struct range){start, end}, &holder);
    make_room(shelf, (end - start) * array->frame_size, shelf->room, clock_now() - ABANDONED_AFTER);
    return min64(end, start + max64(shelf->room - shelf->held, 0) / array->frame_size);
}

static struct window *add(const struct shelf_array *array, struct range places, int64_t run)
{
    if (range_length(places) <= 0)
        return NULL;
    size_t count = (size_t)range_length(places);
    struct window *window = calloc(1, sizeof *window + count * sizeof *window->slots);
    if (!window)
        return NULL;
    struct shelf *shelf = array->shelf;
    window->array = *array;
    window->places = places;
    window->run = run;
    window->serial = ++shelf->serial;
    window->unread = (int64_t)count;
    window->used_at = clock_now();
    window->users = 1;
    window->listed = true;
    window->filling = true;
    TAILQ_INSERT_HEAD(&shelf->windows, window, link);
    shelf->listed++;
    shelf->alive++;
    shelf->held += (int64_t)count * array->frame_size;
    return window;
}

/* How many frames to decode ahead of a reader at `place`, who has read `run` in order. */
static int64_t reach_of(const struct shelf_array *array, int64_t place, int64_t run)
{
    FOR_EACH_WINDOW(window, array)
    {
        if (window->damaged && place < window->places.end)
            return 0;
    }
    int64_t most = min64(array->shelf->reach / array->frame_size, 4 * (int64_t)SHORT_ARRAY);
    if (array->count <= SHORT_ARRAY && run == place)
        return most;
    return min64(most, GROWTH * run);
}

/* The window that a read at `place` goes on from, perhaps overtaking others; or NULL. */
static const struct window *predecessor(const struct shelf_array *array, int64_t place)
{
    const struct window *best = NULL;
    FOR_EACH_WINDOW(window, array)
    {
        int64_t gap = place - window->places.end;
        if (gap >= 0 && gap <= SLACK / array->frame_size &&
            (!best || window->places.end > best->places.end))
            best = window;
    }
    return best;
}

static struct window *add_needed(const struct shelf_array *array, struct range needed, bool alone)
{
    struct window *holder;
    struct range places = {needed.start, needed.start + 1};
    int64_t run = 0;
    const struct window *before = alone ? NULL : predecessor(array, needed.start);
    if (before) {
        struct range gap = {before->places.end, needed.start};
        if (first_held(array, gap, &holder) == gap.end)
            places.start = gap.start;
        run = before->run + places.start - before->places.start;
    }
    int64_t ahead = alone ? 0 : reach_of(array, places.start, run);
    places.end = max64(places.end, fit(array, places.start, needed.end + ahead));
    struct shelf *shelf = array->shelf;
    make_room(shelf, range_length(places) * array->frame_size, cache_limit(shelf->cache),
              INT64_MAX);
    return add(array, places, run);
}

struct window *shelf_take(const struct shelf_array *array, struct range needed, bool alone,
                          bool *added, struct error *err)
{
    struct shelf *shelf = array->shelf;
    struct window *window = NULL;
    mutex_lock(&shelf->lock);
    first_held(array, (struct range){needed.start, needed.start + 1}, &window);
    *added = !window;
    if (window) {
        window->users++;
        window->used_at = clock_now();
        TAILQ_REMOVE(&shelf->windows, window, link);
        TAILQ_INSERT_HEAD(&shelf->windows, window, link);
    } else {
        window = add_needed(array, needed, alone);
    }
    unlock_and_charge(shelf);
    if (!window)
        error_memory(err);
    return window;
}

struct window *shelf_add_first(const struct shelf_array *array)
{
    mutex_lock(&array->shelf->lock);
    int64_t reach = reach_of(array, 0, array->count <= SHORT_ARRAY ? 0 : FIRST_REACH / GROWTH);
    struct window *window = add(array, (struct range){0, fit(array, 0, reach)}, 0);
    unlock_and_charge(array->shelf);
    return window;
}

static struct window *successor(const struct window *window)
{
    FOR_EACH_WINDOW(next, &window->array)
    {
        if (next->places.start == window->places.end && next->serial > window->serial)
            return next;
    }
    return NULL;
}

/* Small windows would cost more requests, so one is due when half of the reach is used up. */
static struct window *add_ahead(const struct shelf_array *array, struct window *window,
                                int64_t place)
{
    int64_t reach = reach_of(array, place, window->run + place - window->places.start);
    for (struct window *next = successor(window); next; next = successor(next)) {
        next->used_at = window->used_at;
        window = next;
    }
    int64_t start = window->places.end;
    if (!window->begun || start == array->count || reach == 0 || start - place > (reach + 1) / 2)
        return NULL;
    int64_t run = window->run + range_length(window->places);
    return add(array, (struct range){start, fit(array, start, place + 1 + reach)}, run);
}

struct window *shelf_add_ahead(const struct shelf_array *array, struct window *window,
                               int64_t place)
{
    mutex_lock(&array->shelf->lock);
    struct window *added = place < window->places.end ? add_ahead(array, window, place) : NULL;
    unlock_and_charge(array->shelf);
    return added;
}

/* The last window's end lets the shelf be freed, so nothing of it is touched after the unlock. */
void window_release(struct window *window)
{
    struct shelf *shelf = window->array.shelf;
    mutex_lock(&shelf->lock);
    window->users--;
    free_if_unused(window);
    unlock_and_charge(shelf);
}

static void abandon(const struct shelf_array *array)
{
    FOR_EACH_WINDOW(window, array)
    {
        if (window->waiters)
            return;
    }
    for (struct window *at = first_of(array, TAILQ_FIRST(&array->shelf->windows)), *next; at;
         at = next) {
        next = first_of(array, TAILQ_NEXT(at, link));
        if (at->filling)
            drop(at);
    }
}

static enum window_outcome await_frame(struct request *req, struct window *window, int64_t place)
{
    struct shelf *shelf = window->array.shelf;
    struct patience patience = request_patience(req);
    while (place < window->places.end && !slot_at(window, place)->gone) {
        if (slot_at(window, place)->pixels)
            return WINDOW_READ;
        slot_at(window, place)->awaited = true;
        window->waiters++;
        bool ok = request_follow(req, patience, &window->request.moved_at, &window->changed,
                                 &shelf->lock);
        window->waiters--;
        if (ok)
            continue;
        if (request_is_cancelled(req))
            abandon(&window->array);
        return WINDOW_REQUEST_OVER;
    }
    return WINDOW_LACKS_IT;
}

static bool is_read(const struct window *window, const struct window_slot *slot)
{
    return slot->in_order + slot->stray >= window->array.frame_size;
}

/* A part of an array stays listed, to tell that the next read is one of a run. */
static void finish(struct window *window)
{
    clear_slots(window);
    if (window->listed && range_length(window->places) == window->array.count)
        unlist(window);
}

static void note_read(struct window *window, int64_t place, struct range part)
{
    struct window_slot *slot = slot_at(window, place);
    bool was_read = is_read(window, slot);
    if (part.start <= slot->in_order)
        slot->in_order = max64(slot->in_order, part.end);
    else
        slot->stray += range_length(part);
    if (!is_read(window, slot))
        return;
    window->unread -= !was_read;
    if (window->unread == 0)
        finish(window);
    else if (place * window->array.frame_size >= REREAD)
        clear_slot(window, slot);
}

enum window_outcome window_read(struct request *req, struct window *window, int64_t place,
                                struct range part, void *out)
{
    struct shelf *shelf = window->array.shelf;
    mutex_lock(&shelf->lock);
    enum window_outcome outcome = await_frame(req, window, place);
    if (outcome == WINDOW_READ) {
        struct window_slot *slot = slot_at(window, place);
        slot->readers++;
        mutex_unlock(&shelf->lock);
        memcpy(out, slot->pixels + part.start, (size_t)range_length(part));
        mutex_lock(&shelf->lock);
        slot->readers--;
        note_read(window, place, part);
    }
    unlock_and_charge(shelf);
    return outcome;
}

struct range window_places(const struct window *window)
{
    return window->places;
}

struct request *window_begin(struct window *window, int64_t end, struct request *parent)
{
    struct shelf *shelf = window->array.shelf;
    mutex_lock(&shelf->lock);
    for (int64_t place = end; place < window->places.end; place++)
        clear_slot(window, slot_at(window, place));
    if (end < window->places.end)
        condition_broadcast(&window->changed);
    window->places.end = end;
    window->unread = range_length(window->places);
    window->request.parent = parent;
    window->request.deadline = parent ? parent->deadline : NO_DEADLINE;
    window->request.cancelled = !parent && !window->listed;
    window->begun = true;
    window->users++;
    unlock_and_charge(shelf);
    return &window->request;
}

bool window_await_previous(struct window *window)
{
    struct shelf *shelf = window->array.shelf;
    struct request *req = &window->request;
    struct patience patience = request_patience(req);
    struct window *previous = NULL;
    mutex_lock(&shelf->lock);
    FOR_EACH_WINDOW(other, &window->array)
    {
        if (other->filling && other->places.end == window->places.start)
            previous = other;
    }
    bool ok = true;
    if (previous) {
        previous->users++;
        while (ok && previous->filling)
            ok = request_follow(req, patience, &previous->request.moved_at, &previous->changed,
                                &shelf->lock);
        previous->users--;
        free_if_unused(previous);
    }
    unlock_and_charge(shelf);
    return ok;
}

void window_put(struct window *window, int64_t place, uint8_t *pixels)
{
    mutex_lock(&window->array.shelf->lock);
    struct window_slot *slot = slot_at(window, place);
    assert(!slot->pixels && !slot->gone);
    slot->pixels = pixels;
    if (slot->awaited)
        condition_broadcast(&window->changed);
    mutex_unlock(&window->array.shelf->lock);
}

void window_end(struct window *window, const struct error *failure)
{
    mutex_lock(&window->array.shelf->lock);
    for (int64_t i = 0; i < range_length(window->places); i++) {
        struct window_slot *slot = &window->slots[i];
        if (slot->pixels || slot->gone)
            continue;
        clear_slot(window, slot);
        window->unread--;
    }
    window->filling = false;
    window->damaged = failure && error_is_permanent(failure);
    condition_broadcast(&window->changed);
    mutex_unlock(&window->array.shelf->lock);
    window_release(window);
}
