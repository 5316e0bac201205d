#include "fs/serve/hangups.h"

#include "core/base/clock.h"

#include <poll.h>

/* A client that has only closed its sending side, as nc does, looks the same as one that has left.
 * It still gets what takes no longer than this. */
#define GRACE MILLISECONDS(200)

void hangups_watch(struct hangups *hangups, struct hangup_watch *watch)
{
    watch->since = clock_now();
    mutex_lock(&hangups->lock);
    LIST_INSERT_HEAD(&hangups->watches, watch, link);
    mutex_unlock(&hangups->lock);
}

void hangups_unwatch(struct hangups *hangups, struct hangup_watch *watch)
{
    mutex_lock(&hangups->lock);
    LIST_REMOVE(watch, link);
    mutex_unlock(&hangups->lock);
}

static bool has_left(int socket)
{
    struct pollfd client = {.fd = socket, .events = POLLRDHUP};
    return poll(&client, 1, 0) > 0;
}

void hangups_check(struct hangups *hangups)
{
    int64_t now = clock_now();
    mutex_lock(&hangups->lock);
    for (struct hangup_watch *watch = LIST_FIRST(&hangups->watches); watch;
         watch = LIST_NEXT(watch, link)) {
        if (now - watch->since >= GRACE && has_left(watch->socket))
            gopfs_cancel(watch->request);
    }
    mutex_unlock(&hangups->lock);
}
