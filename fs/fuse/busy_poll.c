#include "fs/fuse/busy_poll.h"

#include "core/base/clock.h"

#include <poll.h>
#include <sched.h>

#define LONGEST_POLL (MILLISECONDS(1) / 10)

static bool has_request(int device)
{
    return poll(&(struct pollfd){.fd = device, .events = POLLIN}, 1, 0) != 0;
}

void busy_poll_wait(struct busy_poll *state, int device)
{
    int64_t start = clock_now();
    state->free_at = start;
    if (!state->pays || atomic_exchange(&state->polling, true))
        return;
    while (!has_request(device) && clock_now() - start < LONGEST_POLL)
        sched_yield();
    state->polling = false;
}

void busy_poll_note_request(struct busy_poll *state)
{
    state->pays = clock_now() - state->free_at < LONGEST_POLL;
}
