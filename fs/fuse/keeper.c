#include "fs/fuse/server.h"

#include "core/base/request.h"

#include <linux/fuse.h>
#include <unistd.h>

#define WAKE_KEEPER SIGUSR1
#define WAKE_LOOP SIGUSR2
#define PAUSE MILLISECONDS(10)

enum { BATCH = 256, NOTIFY_PRUNE = 9 /* since Linux 6.18 */ };

static void interrupt_only(int number)
{
    (void)number;
}

void keeper_hold_signals(struct keeper *keeper)
{
    struct sigaction hangup;
    sigemptyset(&keeper->signals);
    sigaddset(&keeper->signals, WAKE_KEEPER);
    sigaddset(&keeper->signals, SIGTERM);
    sigaddset(&keeper->signals, SIGINT);
    /* Under nohup it is ignored, and must stay so. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&keeper->signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &keeper->signals, NULL);

    struct sigaction wake = {.sa_handler = interrupt_only};
    sigaction(WAKE_LOOP, &wake, NULL);
    sigaddset(&wake.sa_mask, WAKE_LOOP);
    pthread_sigmask(SIG_UNBLOCK, &wake.sa_mask, NULL);
    keeper->main_thread = pthread_self();
}

/* Asks the kernel to drop those that nobody uses. Unlike invalidating an entry, this waits for no
 * lookup in the same directory. libfuse 3.14 has no call for it. */
static bool prune(struct server *server, struct inode *const *batch, size_t count)
{
    struct {
        struct fuse_out_header header;
        uint32_t count, reserved[3];
        uint64_t ids[BATCH];
    } message = {.header.error = NOTIFY_PRUNE, .count = (uint32_t)count};
    message.header.len = (uint32_t)(sizeof message - (BATCH - count) * sizeof(uint64_t));
    for (size_t i = 0; i < count; i++)
        message.ids[i] = inodes_id(server->inodes, batch[i]);
    return write(fuse_session_fd(server->session), &message, message.header.len) >= 0;
}

static void invalidate(struct server *server, const struct inode *inode)
{
    const char *name = node_name(inode->node);
    fuse_lowlevel_notify_inval_entry(server->session, inodes_id(server->inodes, inode->parent),
                                     name, strlen(name));
}

/* The kernel answers with FORGET, a little later. Returns the bytes that it was asked to free. */
static int64_t shed(struct server *server)
{
    struct inode *batch[BATCH];
    size_t count = inodes_take_oldest(server->inodes, batch, BATCH);
    struct keeper *keeper = &server->keeper;
    keeper->cannot_prune = keeper->cannot_prune || !prune(server, batch, count);
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (keeper->cannot_prune && !keeper->loop_ended)
            invalidate(server, batch[i]);
        bytes += node_bytes(batch[i]->node);
        inodes_forget(server->inodes, batch[i], 1);
    }
    return bytes;
}

/* Returns false at a signal to end. */
static bool pause_or_wait(struct keeper *keeper, bool only_pause)
{
    int number = sigtimedwait(&keeper->signals, NULL,
                              only_pause ? &(struct timespec){.tv_nsec = PAUSE} : NULL);
    return number < 0 || number == WAKE_KEEPER;
}

static void *keep(void *argument)
{
    struct server *server = argument;
    struct keeper *keeper = &server->keeper;
    bool busy = false;
    while (!keeper->loop_ended && pause_or_wait(keeper, busy)) {
        keeper->woken = false;
        int64_t excess = inodes_excess(server->inodes), freed = 1;
        busy = excess > 0;
        keeper->woken = busy;
        for (; excess > 0 && freed > 0; excess -= freed)
            freed = shed(server);
    }
    /* Ending the loop is this thread's job, because an invalidation needs the workers alive. */
    request_cancel(&server->lifetime);
    if (!keeper->loop_ended)
        fuse_session_exit(server->session);
    for (; !keeper->loop_ended; nanosleep(&(struct timespec){.tv_nsec = PAUSE}, NULL))
        pthread_kill(keeper->main_thread, WAKE_LOOP);
    return NULL;
}

bool keeper_start(struct server *server, struct error *err)
{
    return thread_start(&server->keeper.thread, keep, server) ||
           error_set(err, EAGAIN, "cannot start a thread");
}

void keeper_check(struct server *server)
{
    struct keeper *keeper = &server->keeper;
    if (!keeper->woken && inodes_excess(server->inodes) && !atomic_exchange(&keeper->woken, true))
        pthread_kill(keeper->thread, WAKE_KEEPER);
}

void keeper_stop(struct keeper *keeper)
{
    keeper->loop_ended = true;
    pthread_kill(keeper->thread, WAKE_KEEPER);
    pthread_join(keeper->thread, NULL);
}
