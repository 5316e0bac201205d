/* A request is one piece of work that somebody waits for. It has a deadline, can be cancelled, and
 * carries the error if the work fails. A function that can wait takes one as its first argument,
 * and waits only through the functions here.
 *
 * A request belongs to one thread at a time; work on another thread gets a child. Only
 * request_cancel may be called from anywhere. A parent outlives its children. */
#pragma once

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/thread.h"

#define NO_DEADLINE INT64_MAX

struct request {
    struct request *parent; /* its cancellation reaches us; NULL for clean-up */
    int64_t deadline;       /* by clock_now. The owner may move it; a parent's does not bind it */
    atomic_bool cancelled;
    struct error error;
    /* When it, or one below it, last earned credit: see `struct patience`. Any thread may read. */
    _Atomic int64_t moved_at;

    /* The waits of this request and all below it, if it has no parent. */
    pthread_mutex_t lock;
    LIST_HEAD(, request_watch) watches;
};

/* Neither needs clean-up. A root has no deadline, and a child starts with its parent's. */
static inline struct request request_root(void)
{
    return (struct request){.deadline = NO_DEADLINE};
}

static inline struct request request_child(struct request *parent)
{
    return (struct request){.parent = parent, .deadline = parent->deadline};
}

/* Sets the deadline to `duration` from now. */
void request_renew(struct request *req, int64_t duration);
/* The same if that is later: for long work that is advancing. */
void request_extend(struct request *req, int64_t duration);
/* The same if that is sooner. Returns the deadline to restore. */
int64_t request_limit(struct request *req, int64_t duration);

/* Fails with ECANCELED or ETIMEDOUT. Long loops call it. */
bool request_check(struct request *req);
/* Whether request_check would fail. They leave the error alone. */
bool request_is_over(const struct request *req);
bool request_is_cancelled(const struct request *req);

/* Cancels it and all below it, for good, and wakes their waits. It is safe in a signal handler. */
void request_cancel(struct request *req);

/* These waits fail as request_check does. */

/* The caller holds `mutex` and no other, and tests its condition again afterwards. */
bool request_wait(struct request *req, struct condition *condition, pthread_mutex_t *mutex);
bool request_sleep(struct request *req, int64_t duration);
/* Waits until the descriptor is ready for `events`, as poll(2) names them, or has ended. */
bool request_poll(struct request *req, int descriptor, short events);

/* Time does not count against a deadline while the work that is waited for moves: a queue, another
 * request's load, or the request's own decoding. The waiter notes what time it has left, and has
 * that much again from each move. Only success is a move, so a wait behind a stalled server ends.
 */
struct patience {
    int64_t since, left;
};
struct patience request_patience(const struct request *req);
/* Takes the credit for a move at that time, and notes the move in `moved_at` here and above. A
 * parent takes its children's with request_credit(req, patience, req->moved_at). */
void request_credit(struct request *req, struct patience patience, int64_t moved_at);
/* request_wait, with credit for the moves noted in `moved_at`: a queue's, or that of a request
 * which does the work. It may return without a signal. */
bool request_follow(struct request *req, struct patience patience, const _Atomic int64_t *moved_at,
                    struct condition *condition, pthread_mutex_t *mutex);
/* The sleep of request_follow, for a caller who takes credit and checks the request itself. It is
 * short, so that credit soon reaches those who follow this request. */
void request_doze(struct request *req, struct patience patience, struct condition *condition,
                  pthread_mutex_t *mutex);

/* For a wait inside a library. While it is watching, a cancellation calls `wake`, from any thread
 * or a signal handler. Begin first, then call request_check, then wait. */
struct request_watch {
    struct request *request;
    void (*wake)(void *context);
    void *context;
    LIST_ENTRY(request_watch) link;
};
void request_watch_begin(struct request *req, struct request_watch *watch,
                         void (*wake)(void *context), void *context);
void request_watch_end(struct request_watch *watch);
