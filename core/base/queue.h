/* A first-come queue for something scarce, such as a decoder or memory. While the queue moves, the
 * wait does not count against a deadline. The caller holds the owner's mutex for every call.
 *
 *     queue_join(req, queue, &place);
 *     while (ok && !(queue_is_first(queue, &place) && there_is_room()))
 *         ok = queue_wait(req, queue, &place, mutex);
 *     queue_leave(queue, &place);
 */
#pragma once

#include "core/base/request.h"

struct queue_place {
    struct queue_place *next; /* the one that joined after it */
    struct patience patience;
};

/* All zeros is empty, and needs no clean-up. A fork hook sets it so. */
struct queue {
    struct queue_place *first;
    struct condition changed;
    _Atomic int64_t moved_at; /* work that is advancing may set it without the mutex */
};

void queue_join(struct request *req, struct queue *queue, struct queue_place *place);
/* Wakes those who stay. */
void queue_leave(struct queue *queue, struct queue_place *place);

static inline bool queue_is_first(const struct queue *queue, const struct queue_place *place)
{
    return queue->first == place;
}

/* Fails as request_wait does. The caller tests its condition again afterwards. */
bool queue_wait(struct request *req, struct queue *queue, struct queue_place *place,
                pthread_mutex_t *mutex);

/* Says that something has come free. The queue has `moved` only if its holder's work succeeded. */
void queue_wake(struct queue *queue, bool moved);
