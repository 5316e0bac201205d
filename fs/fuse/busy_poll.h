/* Waking a core that has gone to sleep costs several times what a small request does, above all in
 * a virtual machine. So while requests follow closely on replies, one worker watches the device for
 * a moment before it sleeps. It yields to any thread that has work. Thread-safe; all zeros is
 * ready. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct busy_poll {
    _Atomic int64_t free_at; /* when a worker last came for a request */
    atomic_bool pays;        /* the latest request came soon after that */
    atomic_bool polling;
};

/* A worker calls these before and after it reads a request. */
void busy_poll_wait(struct busy_poll *state, int device);
void busy_poll_note_request(struct busy_poll *state);
