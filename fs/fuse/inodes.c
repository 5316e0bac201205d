#include "fs/fuse/inodes.h"

#include "core/base/text.h"

#include <stdlib.h>

enum { ROOT_ID = 1, FIRST_BUCKETS = 1024 };

/* Inodes without children, by age. */
struct queue {
    struct inode *oldest, *newest;
    int64_t bytes;
    size_t count;
};

struct inodes {
    pthread_mutex_t lock;
    struct inode root;
    struct inode **buckets;
    size_t bucket_count, count;
    struct queue files, directories;
    int64_t limit, bytes;
};

struct inodes *inodes_new(struct node *root, int64_t limit, struct error *err)
{
    struct inodes *inodes = allocate(1, sizeof *inodes, err);
    struct inode **buckets = allocate(FIRST_BUCKETS, sizeof(struct inode *), err);
    if (!inodes || !buckets) {
        free(inodes);
        free(buckets);
        return NULL;
    }
    *inodes = (struct inodes){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .root = {.node = root, .is_directory = true},
                              .buckets = buckets,
                              .bucket_count = FIRST_BUCKETS,
                              .limit = limit};
    return inodes;
}

static void free_chain(struct inode *inode)
{
    for (struct inode *next; inode; inode = next) {
        next = inode->chain;
        node_release(inode->node);
        free(inode);
    }
}

void inodes_free(struct inodes *inodes)
{
    if (!inodes)
        return;
    for (size_t i = 0; i < inodes->bucket_count; i++)
        free_chain(inodes->buckets[i]);
    free(inodes->buckets);
    free(inodes);
}

struct inode *inodes_get(struct inodes *inodes, uint64_t id)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands back the address that it got */
    return id == ROOT_ID ? &inodes->root : (struct inode *)(uintptr_t)id;
}

uint64_t inodes_id(const struct inodes *inodes, const struct inode *inode)
{
    return inode == &inodes->root ? ROOT_ID : (uintptr_t)inode;
}

static struct queue *queue_of(struct inodes *inodes, const struct inode *inode)
{
    return inode->is_directory ? &inodes->directories : &inodes->files;
}

static void enqueue(struct inodes *inodes, struct inode *inode)
{
    struct queue *queue = queue_of(inodes, inode);
    inode->older = queue->newest;
    inode->newer = NULL;
    *(queue->newest ? &queue->newest->newer : &queue->oldest) = inode;
    queue->newest = inode;
    queue->bytes += node_bytes(inode->node);
    queue->count++;
}

static void dequeue(struct inodes *inodes, struct inode *inode)
{
    struct queue *queue = queue_of(inodes, inode);
    *(inode->older ? &inode->older->newer : &queue->oldest) = inode->newer;
    *(inode->newer ? &inode->newer->older : &queue->newest) = inode->older;
    queue->bytes -= node_bytes(inode->node);
    queue->count--;
}

static struct inode **bucket_of(const struct inodes *inodes, uint64_t hash)
{
    return &inodes->buckets[(hash >> 2) & (inodes->bucket_count - 1)];
}

static void chain(struct inodes *inodes, struct inode *inode)
{
    struct inode **bucket = bucket_of(inodes, inode->hash);
    inode->chain = *bucket;
    *bucket = inode;
}

/* Without memory for more buckets, the chains just grow longer. */
static void grow_buckets(struct inodes *inodes)
{
    struct inode **old = inodes->buckets;
    size_t old_count = inodes->bucket_count;
    struct inode **buckets = calloc(old_count * 4, sizeof(struct inode *));
    if (!buckets)
        return;
    inodes->buckets = buckets;
    inodes->bucket_count *= 4;
    for (size_t i = 0; i < old_count; i++)
        for (struct inode *inode = old[i], *next; inode; inode = next) {
            next = inode->chain;
            chain(inodes, inode);
        }
    free(old);
}

static struct inode *find(struct inodes *inodes, const struct inode *parent, const char *name,
                          uint64_t hash)
{
    for (struct inode *inode = *bucket_of(inodes, hash); inode; inode = inode->chain)
        if (inode->hash == hash && inode->parent == parent &&
            text_is(node_name(inode->node), name) && !node_status(inode->node).changes) {
            inode->references++;
            return inode;
        }
    return NULL;
}

struct inode *inodes_find(struct inodes *inodes, struct inode *parent, const char *name)
{
    uint64_t hash = node_inode_of(parent->node, name);
    mutex_lock(&inodes->lock);
    struct inode *inode = find(inodes, parent, name, hash);
    mutex_unlock(&inodes->lock);
    return inode;
}

static void insert(struct inodes *inodes, struct inode *inode)
{
    struct inode *parent = inode->parent;
    parent->references++;
    if (parent->children++ == 0 && parent != &inodes->root)
        dequeue(inodes, parent);
    if (++inodes->count > inodes->bucket_count)
        grow_buckets(inodes);
    chain(inodes, inode);
    enqueue(inodes, inode);
    inodes->bytes += node_bytes(inode->node);
}

struct inode *inodes_add(struct inodes *inodes, struct inode *parent, struct node *node,
                         struct error *err)
{
    struct node_status status = node_status(node);
    mutex_lock(&inodes->lock);
    struct inode *inode = find(inodes, parent, node_name(node), status.inode);
    if (!inode && (inode = allocate(1, sizeof *inode, err))) {
        *inode = (struct inode){node_retain(node), parent, .hash = status.inode, .references = 1,
                                .is_directory = status.type == NODE_DIRECTORY};
        insert(inodes, inode);
    }
    mutex_unlock(&inodes->lock);
    return inode;
}

static void take_out(struct inodes *inodes, struct inode *inode)
{
    struct inode **link = bucket_of(inodes, inode->hash);
    while (*link != inode)
        link = &(*link)->chain;
    *link = inode->chain;
    dequeue(inodes, inode);
    inodes->count--;
    inodes->bytes -= node_bytes(inode->node);
    if (--inode->parent->children == 0 && inode->parent != &inodes->root)
        enqueue(inodes, inode->parent);
}

void inodes_forget(struct inodes *inodes, struct inode *inode, uint64_t references)
{
    struct inode *gone = NULL;
    mutex_lock(&inodes->lock);
    for (; inode != &inodes->root && (inode->references -= references) == 0; references = 1) {
        take_out(inodes, inode);
        inode->chain = gone;
        gone = inode;
        inode = inode->parent;
    }
    mutex_unlock(&inodes->lock);
    free_chain(gone);
}

int64_t inodes_excess(struct inodes *inodes)
{
    mutex_lock(&inodes->lock);
    int64_t excess = inodes->bytes > inodes->limit ? inodes->bytes - inodes->limit / 8 * 7 : 0;
    mutex_unlock(&inodes->lock);
    return excess;
}

size_t inodes_take_oldest(struct inodes *inodes, struct inode **out, size_t most)
{
    mutex_lock(&inodes->lock);
    bool crowded = inodes->bytes - inodes->files.bytes > inodes->limit / 2;
    bool directories = crowded && inodes->directories.bytes > inodes->files.bytes;
    struct queue *queue = directories ? &inodes->directories : &inodes->files;
    size_t count = most < queue->count ? most : queue->count;
    for (size_t i = 0; i < count; i++) {
        out[i] = queue->oldest;
        out[i]->references++;
        dequeue(inodes, out[i]);
        enqueue(inodes, out[i]);
    }
    mutex_unlock(&inodes->lock);
    return count;
}
