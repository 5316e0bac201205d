#include "fs/cli/interrupt.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

static const int signals[] = {SIGINT, SIGTERM, SIGHUP};

/* A handler can reach nothing but globals. */
static gopfs_request *_Atomic interrupted;
static atomic_int first_signal;
static _Atomic int64_t first_signal_at;

static void die_of(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

/* `timeout` and `sudo` may deliver one signal twice, which is no sign of impatience. */
static void on_signal(int number)
{
    if (!first_signal) {
        first_signal_at = clock_now();
        first_signal = number;
        gopfs_cancel(interrupted);
    } else if (clock_now() - first_signal_at > SECONDS(1)) {
        die_of(number);
    }
}

static void handle_signals(void (*handler)(int))
{
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction before;
        sigaction(signals[i], NULL, &before);
        if (before.sa_handler != SIG_IGN)
            sigaction(signals[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

void interrupt_catch(gopfs_request *request)
{
    interrupted = request;
    handle_signals(on_signal);
}

void interrupt_end(bool failed)
{
    handle_signals(SIG_DFL);
    if (first_signal && failed) {
        fflush(stdout);
        die_of(first_signal);
    }
}
