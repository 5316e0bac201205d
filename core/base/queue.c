#include "core/base/queue.h"

#include <assert.h>

static struct queue_place **link_to(struct queue *queue, const struct queue_place *place)
{
    struct queue_place **link = &queue->first;
    while (*link != place) {
        assert(*link);
        link = &(*link)->next;
    }
    return link;
}

void queue_join(struct request *req, struct queue *queue, struct queue_place *place)
{
    *place = (struct queue_place){.patience = request_patience(req)};
    *link_to(queue, NULL) = place;
}

void queue_leave(struct queue *queue, struct queue_place *place)
{
    *link_to(queue, place) = place->next;
    condition_broadcast(&queue->changed);
}

bool queue_wait(struct request *req, struct queue *queue, struct queue_place *place,
                pthread_mutex_t *mutex)
{
    return request_follow(req, place->patience, &queue->moved_at, &queue->changed, mutex);
}

void queue_wake(struct queue *queue, bool moved)
{
    if (moved)
        queue->moved_at = clock_now();
    condition_broadcast(&queue->changed);
}
