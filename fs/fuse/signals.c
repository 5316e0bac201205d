#include "fs/fuse/signals.h"

#include "core/base/clock.h"

#define WAKE_WAITER SIGUSR1
#define WAKE_LOOP SIGUSR2

static void interrupt_only(int number)
{
    (void)number;
}

void signals_hold(struct signals *signals)
{
    sigemptyset(&signals->awaited);
    sigaddset(&signals->awaited, WAKE_WAITER);
    sigaddset(&signals->awaited, SIGTERM);
    sigaddset(&signals->awaited, SIGINT);
    /* Under nohup it is ignored, and must stay so. */
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN)
        sigaddset(&signals->awaited, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals->awaited, NULL);

    struct sigaction wake = {.sa_handler = interrupt_only};
    sigaction(WAKE_LOOP, &wake, NULL);
    sigaddset(&wake.sa_mask, WAKE_LOOP);
    pthread_sigmask(SIG_UNBLOCK, &wake.sa_mask, NULL);
    signals->loop_thread = pthread_self();
}

static void *await_signal(void *argument)
{
    struct signals *signals = argument;
    while (!signals->loop_ended) {
        int number = sigwaitinfo(&signals->awaited, NULL);
        if (number >= 0 && number != WAKE_WAITER)
            break;
    }
    signals->stop(signals->context);
    /* libfuse's loop looks at its flag only when a signal interrupts its wait. */
    struct timespec pause = clock_timespec(MILLISECONDS(10));
    while (!signals->loop_ended) {
        pthread_kill(signals->loop_thread, WAKE_LOOP);
        nanosleep(&pause, NULL);
    }
    return NULL;
}

bool signals_start(struct signals *signals, void (*stop)(void *context), void *context,
                   struct error *err)
{
    signals->stop = stop;
    signals->context = context;
    if (!thread_start(&signals->thread, await_signal, signals))
        return error_set(err, EAGAIN, "cannot start a thread");
    return true;
}

void signals_finish(struct signals *signals)
{
    signals->loop_ended = true;
    pthread_kill(signals->thread, WAKE_WAITER);
    pthread_join(signals->thread, NULL);
}
