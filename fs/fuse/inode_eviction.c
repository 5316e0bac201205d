#include "fs/fuse/inode_eviction.h"

#include <linux/fuse.h>
#include <string.h>
#include <unistd.h>

/* For the kernel's FORGETs to arrive. */
#define PAUSE MILLISECONDS(10)
enum { BATCH = 256, NOTIFY_PRUNE = 9 /* since Linux 6.18 */ };

/* Asks the kernel to drop those that nobody uses. Unlike invalidating an entry, this waits for no
 * lookup in the same directory. libfuse 3.14 has no call for it. */
static bool prune(const struct inode_eviction *eviction, struct inode *const *batch, size_t count)
{
    struct {
        struct fuse_out_header header;
        uint32_t count, reserved[3];
        uint64_t ids[BATCH];
    } message = {.header.error = NOTIFY_PRUNE, .count = (uint32_t)count};
    message.header.len = (uint32_t)(sizeof message - (BATCH - count) * sizeof(uint64_t));
    for (size_t i = 0; i < count; i++)
        message.ids[i] = inodes_id(eviction->inodes, batch[i]);
    return write(fuse_session_fd(eviction->session), &message, message.header.len) >= 0;
}

static void invalidate(const struct inode_eviction *eviction, const struct inode *inode)
{
    uint64_t parent = inodes_id(eviction->inodes, inode->key.parent);
    fuse_lowlevel_notify_inval_entry(eviction->session, parent, inode->name, strlen(inode->name));
}

/* The kernel answers with FORGET, a little later. Returns the bytes that it was asked to free. */
static int64_t evict_batch(struct inode_eviction *eviction,
                           size_t (*take)(struct inodes *, struct inode **, size_t))
{
    struct inode *batch[BATCH];
    size_t count = take(eviction->inodes, batch, BATCH);
    if (count == 0)
        return 0;
    if (!eviction->cannot_prune)
        eviction->cannot_prune = !prune(eviction, batch, count);
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (eviction->cannot_prune && !request_is_cancelled(&eviction->lifetime))
            invalidate(eviction, batch[i]);
        bytes += batch[i]->bytes;
        inodes_forget(eviction->inodes, batch[i], 1);
    }
    return bytes;
}

static bool has_work(struct inode_eviction *eviction)
{
    return inodes_excess(eviction->inodes) > 0 || inodes_have_stale_pages(eviction->inodes);
}

/* Also returns when it is time to stop. */
static void await_work(struct inode_eviction *eviction)
{
    mutex_lock(&eviction->lock);
    eviction->idle = true;
    while (!has_work(eviction))
        if (!request_wait(&eviction->lifetime, &eviction->crowded, &eviction->lock))
            break;
    eviction->idle = false;
    mutex_unlock(&eviction->lock);
}

/* A file's pages go with its inode, so those of one that is open or mapped stay. */
static void *evict(void *argument)
{
    struct inode_eviction *eviction = argument;
    do {
        await_work(eviction);
        for (int64_t freed = 1; freed > 0;)
            freed = evict_batch(eviction, inodes_take_paged);
        int64_t excess = inodes_excess(eviction->inodes);
        for (int64_t freed = 1; excess > 0 && freed > 0; excess -= freed)
            freed = evict_batch(eviction, inodes_take_oldest);
    } while (request_sleep(&eviction->lifetime, PAUSE));
    return NULL;
}

bool inode_eviction_start(struct inode_eviction *eviction, struct inodes *inodes,
                          struct fuse_session *session, struct error *err)
{
    eviction->inodes = inodes;
    eviction->session = session;
    eviction->lifetime = request_root();
    eviction->running = thread_start(&eviction->thread, evict, eviction);
    if (!eviction->running)
        return error_set(err, EAGAIN, "cannot start a thread");
    return true;
}

void inode_eviction_check(struct inode_eviction *eviction)
{
    if (!eviction->idle || !has_work(eviction))
        return;
    mutex_lock(&eviction->lock);
    condition_signal(&eviction->crowded);
    mutex_unlock(&eviction->lock);
}

void inode_eviction_stop(struct inode_eviction *eviction)
{
    if (!eviction->running)
        return;
    request_cancel(&eviction->lifetime);
    pthread_join(eviction->thread, NULL);
    eviction->running = false;
}
