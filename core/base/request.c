#include "core/base/request.h"

#include "core/base/numbers.h"

#include <assert.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

void request_renew(struct request *req, int64_t duration)
{
    req->deadline = clock_now() + duration;
}

void request_extend(struct request *req, int64_t duration)
{
    req->deadline = max64(req->deadline, clock_now() + duration);
}

int64_t request_limit(struct request *req, int64_t duration)
{
    int64_t before = req->deadline;
    req->deadline = min64(before, clock_now() + duration);
    return before;
}

bool request_is_cancelled(const struct request *req)
{
    for (; req; req = req->parent)
        if (req->cancelled)
            return true;
    return false;
}

bool request_is_over(const struct request *req)
{
    return request_is_cancelled(req) || clock_now() >= req->deadline;
}

bool request_check(struct request *req)
{
    if (request_is_cancelled(req))
        return error_set(&req->error, ECANCELED, "gopfs is stopping");
    if (clock_now() >= req->deadline)
        return error_set(&req->error, ETIMEDOUT, "not done by the deadline (option timeout=)");
    return true;
}

/* Signals are blocked while the lock is held, so that a handler can take it. */
static struct request *lock_root(struct request *req, sigset_t *signals)
{
    while (req->parent)
        req = req->parent;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, signals);
    pthread_mutex_lock(&req->lock);
    return req;
}

static void unlock_root(struct request *root, const sigset_t *signals)
{
    pthread_mutex_unlock(&root->lock);
    pthread_sigmask(SIG_SETMASK, signals, NULL);
}

void request_cancel(struct request *req)
{
    int saved_errno = errno;
    sigset_t signals;
    struct request *root = lock_root(req, &signals);
    req->cancelled = true;
    for (struct request_watch *at = LIST_FIRST(&root->watches); at; at = LIST_NEXT(at, link))
        if (request_is_cancelled(at->request))
            at->wake(at->context);
    unlock_root(root, &signals);
    errno = saved_errno;
}

void request_watch_begin(struct request *req, struct request_watch *watch,
                         void (*wake)(void *context), void *context)
{
    *watch = (struct request_watch){req, wake, context};
    sigset_t signals;
    struct request *root = lock_root(req, &signals);
    LIST_INSERT_HEAD(&root->watches, watch, link);
    unlock_root(root, &signals);
}

void request_watch_end(struct request_watch *watch)
{
    sigset_t signals;
    struct request *root = lock_root(watch->request, &signals);
    LIST_REMOVE(watch, link);
    unlock_root(root, &signals);
}

static void wake_condition(void *condition)
{
    condition_interrupt(condition);
}

static void sleep_until(struct request *req, struct condition *condition, pthread_mutex_t *mutex,
                        int64_t until)
{
    struct request_watch watch;
    unsigned generation = condition->generation;
    request_watch_begin(req, &watch, wake_condition, condition);
    if (!request_is_cancelled(req))
        condition_sleep(condition, mutex, generation, min64(until, req->deadline));
    request_watch_end(&watch);
}

static bool check_after_sleep(struct request *req, struct condition *condition)
{
    if (request_check(req))
        return true;
    /* A signal that this thread took must not be lost with it. */
    condition_signal(condition);
    return false;
}

bool request_wait(struct request *req, struct condition *condition, pthread_mutex_t *mutex)
{
    sleep_until(req, condition, mutex, NO_DEADLINE);
    return check_after_sleep(req, condition);
}

struct patience request_patience(const struct request *req)
{
    int64_t now = clock_now();
    return (struct patience){now, req->deadline - now};
}

void request_credit(struct request *req, struct patience patience, int64_t moved_at)
{
    if (moved_at <= patience.since || patience.left <= 0)
        return;
    req->deadline = max64(req->deadline, moved_at + min64(patience.left, NO_DEADLINE - moved_at));
    for (; req; req = req->parent) {
        int64_t known = req->moved_at;
        while (known < moved_at)
            if (atomic_compare_exchange_weak(&req->moved_at, &known, moved_at))
                break;
    }
}

void request_doze(struct request *req, struct patience patience, struct condition *condition,
                  pthread_mutex_t *mutex)
{
    int64_t nap = clamp64(patience.left / 8, SECONDS(1) / 100, SECONDS(1) / 4);
    sleep_until(req, condition, mutex, clock_now() + nap);
}

bool request_follow(struct request *req, struct patience patience, const _Atomic int64_t *moved_at,
                    struct condition *condition, pthread_mutex_t *mutex)
{
    request_credit(req, patience, *moved_at);
    request_doze(req, patience, condition, mutex);
    request_credit(req, patience, *moved_at);
    return check_after_sleep(req, condition);
}

bool request_sleep(struct request *req, int64_t duration)
{
    assert(duration >= 0);
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct condition never = {0};
    int64_t until = clock_now() + duration;
    bool ok = request_check(req);
    mutex_lock(&mutex);
    while (ok && clock_now() < until) {
        sleep_until(req, &never, &mutex, until);
        ok = request_check(req);
    }
    mutex_unlock(&mutex);
    return ok;
}

static void wake_poll(void *event)
{
    eventfd_write(*(int *)event, 1);
}

static bool poll_until_ready(struct request *req, struct pollfd wanted, int event)
{
    struct pollfd both[] = {wanted, {event, POLLIN}};
    while (request_check(req)) {
        if (both[0].revents)
            return true;
        struct timespec left = clock_timespec(clamp64(req->deadline - clock_now(), 0, SECONDS(60)));
        int ready = ppoll(both, COUNT_OF(both), &left, NULL);
        if (ready < 0 && errno != EINTR)
            return error_errno(&req->error, errno);
    }
    return false;
}

bool request_poll(struct request *req, int descriptor, short events)
{
    struct pollfd wanted = {descriptor, events};
    if (poll(&wanted, 1, 0) > 0)
        return request_check(req);

    int event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event < 0)
        return error_errno(&req->error, errno);
    struct request_watch watch;
    request_watch_begin(req, &watch, wake_poll, &event);
    bool ok = poll_until_ready(req, wanted, event);
    request_watch_end(&watch);
    close(event);
    return ok;
}
