/* Ends the session's loop at SIGTERM, SIGINT or SIGHUP. A thread waits for them, so that more can
 * be done first than a handler could. */
#pragma once

#include "core/base/error.h"
#include "core/base/thread.h"

#include <signal.h>

struct signals {
    sigset_t awaited;
    pthread_t thread, loop_thread;
    atomic_bool loop_ended;
    void (*stop)(void *context);
    void *context;
};

/* Call it on the loop's thread before mounting, so that no signal can leave a dead mount. */
void signals_hold(struct signals *signals);
/* `stop` runs once, at a signal or else in signals_finish, and must make the loop end. */
bool signals_start(struct signals *signals, void (*stop)(void *context), void *context,
                   struct error *err);
/* Call it once the loop has ended. */
void signals_finish(struct signals *signals);
