#include "fs/fuse/interrupts.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INTERVAL MILLISECONDS(100)
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

enum reader_state { READER_UNSEEN, READER_WAITS, READER_LEAVES };

struct reader_signals {
    uint64_t pending, blocked, caught;
};

static FILE *open_proc(pid_t reader, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)reader, name);
    return fopen(path, "re");
}

static uint64_t mask_in(const char *line, const char *key)
{
    size_t length = strlen(key);
    return strncmp(line, key, length) == 0 ? strtoull(line + length, NULL, 16) : 0;
}

static bool read_signals(pid_t reader, struct reader_signals *out)
{
    FILE *status = open_proc(reader, "status");
    if (!status)
        return false;
    *out = (struct reader_signals){0};
    char line[256];
    while (fgets(line, sizeof line, status)) {
        out->pending |= mask_in(line, "SigPnd:") | mask_in(line, "ShdPnd:");
        out->blocked |= mask_in(line, "SigBlk:");
        out->caught |= mask_in(line, "SigCgt:");
    }
    fclose(status);
    return true;
}

static bool has_mapped(pid_t reader, uint64_t file)
{
    FILE *maps = open_proc(reader, "maps");
    if (!maps)
        return false;
    char number[32], line[256];
    snprintf(number, sizeof number, " %" PRIu64 " ", file);
    bool found = false;
    while (!found && fgets(line, sizeof line, maps))
        found = strstr(line, number) != NULL;
    fclose(maps);
    return found;
}

static enum reader_state state_of(pid_t reader, uint64_t file)
{
    struct reader_signals signals;
    if (!read_signals(reader, &signals))
        return READER_UNSEEN;
    uint64_t due = signals.pending & ~signals.blocked;
    /* The kernel turns a fatal signal into SIGKILL, unless it dumps core. */
    uint64_t fatal = SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGABRT);
    if (due & fatal & ~signals.caught)
        return READER_LEAVES;
    if (!(due & SIGNAL_BIT(SIGINT)))
        return READER_WAITS;
    /* A page fault that fails is SIGBUS, which would take the place of the reader's handler. */
    return file && has_mapped(reader, file) ? READER_WAITS : READER_LEAVES;
}

static struct interruptible *find_call(struct interrupts *interrupts, int64_t serial)
{
    struct interruptible *call = TAILQ_FIRST(&interrupts->calls);
    while (call && call->serial != serial)
        call = TAILQ_NEXT(call, link);
    return call;
}

/* Lets go of the lock meanwhile, so the call may end. */
static void check_reader(struct interrupts *interrupts, struct interruptible *call)
{
    struct interruptible copy = *call;
    mutex_unlock(&interrupts->lock);
    enum reader_state state = state_of(copy.reader, copy.file);
    mutex_lock(&interrupts->lock);

    call = find_call(interrupts, copy.serial);
    if (!call)
        return;
    if (state == READER_LEAVES || (state == READER_UNSEEN && fuse_req_interrupted(call->from))) {
        call->interrupted = true;
        gopfs_cancel(call->request);
    }
    call->check_at = clock_now() + INTERVAL;
    TAILQ_REMOVE(&interrupts->calls, call, link);
    TAILQ_INSERT_TAIL(&interrupts->calls, call, link);
}

static void *watch_readers(void *argument)
{
    struct interrupts *interrupts = argument;
    struct request *req = &interrupts->lifetime;
    int64_t seen = 0;
    mutex_lock(&interrupts->lock);
    while (!request_is_cancelled(req)) {
        struct interruptible *first = TAILQ_FIRST(&interrupts->calls);
        int64_t left = first ? first->check_at - clock_now() : INTERVAL;
        if (left <= 0) {
            check_reader(interrupts, first);
        } else if (!first && seen == interrupts->serial) {
            /* Only on a mount that has fallen idle, so that a busy one pays for no wake-ups. */
            request_wait(req, &interrupts->begun, &interrupts->lock);
        } else {
            seen = interrupts->serial;
            mutex_unlock(&interrupts->lock);
            request_sleep(req, left);
            mutex_lock(&interrupts->lock);
        }
    }
    mutex_unlock(&interrupts->lock);
    return NULL;
}

bool interrupts_start(struct interrupts *interrupts, struct error *err)
{
    interrupts->lifetime = request_root();
    TAILQ_INIT(&interrupts->calls);
    interrupts->running = thread_start(&interrupts->thread, watch_readers, interrupts);
    if (!interrupts->running)
        return error_set(err, EAGAIN, "cannot start a thread");
    return true;
}

void interrupts_stop(struct interrupts *interrupts)
{
    if (!interrupts->running)
        return;
    request_cancel(&interrupts->lifetime);
    pthread_join(interrupts->thread, NULL);
    interrupts->running = false;
}

void interrupts_watch(struct interrupts *interrupts, struct interruptible *call)
{
    call->reader = fuse_req_ctx(call->from)->pid;
    call->check_at = clock_now() + INTERVAL;
    mutex_lock(&interrupts->lock);
    call->serial = ++interrupts->serial;
    TAILQ_INSERT_TAIL(&interrupts->calls, call, link);
    condition_signal(&interrupts->begun);
    mutex_unlock(&interrupts->lock);
}

bool interrupts_unwatch(struct interrupts *interrupts, struct interruptible *call)
{
    mutex_lock(&interrupts->lock);
    TAILQ_REMOVE(&interrupts->calls, call, link);
    mutex_unlock(&interrupts->lock);
    return call->interrupted;
}
