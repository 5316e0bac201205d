/* A listing looks for many names that are not there. The filter spares it the walk along a chain.
 */
#define HASH_BLOOM 20

#include "fs/fuse/inodes.h"

#include "core/base/numbers.h"
#include "core/base/text.h"
#include "core/base/thread.h"

#include <assert.h>
#include <stdlib.h>

enum { ROOT_ID = 1 };
/* Of decoded pictures in the kernel's cache. Left there, they would push out the videos. */
enum { MOST_PAGE_BYTES = 32 << 20, KEPT_PAGE_BYTES = 24 << 20 };

TAILQ_HEAD(inode_queue, inode);

/* Inodes without children, the oldest first. */
struct leaves {
    struct inode_queue queue;
    int64_t bytes;
    size_t count;
};

struct inodes {
    pthread_mutex_t lock;
    struct inode root;
    struct inode *table;
    struct leaves files, directories;
    struct inode_queue paged; /* the one that was read last comes last */
    int64_t limit, bytes, page_bytes;
};

struct inodes *inodes_new(gopfs_node *root, int64_t limit, struct error *err)
{
    struct inodes *inodes = allocate(1, sizeof *inodes, err);
    if (!inodes)
        return NULL;
    inodes->root = (struct inode){.node = root, .name = "", .is_directory = true};
    inodes->limit = limit;
    TAILQ_INIT(&inodes->files.queue);
    TAILQ_INIT(&inodes->directories.queue);
    TAILQ_INIT(&inodes->paged);
    return inodes;
}

void inodes_free(struct inodes *inodes)
{
    if (!inodes)
        return;
    while (inodes->root.children) {
        struct leaves *leaves = inodes->files.count ? &inodes->files : &inodes->directories;
        struct inode *leaf = TAILQ_FIRST(&leaves->queue);
        inodes_forget(inodes, leaf, leaf->references);
    }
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

static struct leaves *leaves_of(struct inodes *inodes, const struct inode *inode)
{
    return inode->is_directory ? &inodes->directories : &inodes->files;
}

static void enqueue(struct inodes *inodes, struct inode *inode)
{
    struct leaves *leaves = leaves_of(inodes, inode);
    TAILQ_INSERT_TAIL(&leaves->queue, inode, leaf_link);
    leaves->bytes += inode->bytes;
    leaves->count++;
}

static void dequeue(struct inodes *inodes, struct inode *inode)
{
    struct leaves *leaves = leaves_of(inodes, inode);
    TAILQ_REMOVE(&leaves->queue, inode, leaf_link);
    leaves->bytes -= inode->bytes;
    leaves->count--;
}

static struct inode_key key_of(struct inode *parent, const char *name)
{
    struct inode_key key;
    /* It is compared as bytes, and on 32-bit machines it may have padding. */
    memset(&key, 0, sizeof key);
    key.parent = parent;
    key.name_hash = text_hash(name, (uintptr_t)parent);
    return key;
}

static struct inode *find(struct inodes *inodes, const struct inode_key *key, const char *name)
{
    struct inode *inode;
    HASH_FIND_BYHASHVALUE(hh, inodes->table, key, sizeof *key, (unsigned)key->name_hash, inode);
    if (!inode || !text_is(inode->name, name))
        return NULL;
    inode->references++;
    return inode;
}

struct inode *inodes_find(struct inodes *inodes, struct inode *parent, const char *name)
{
    struct inode_key key = key_of(parent, name);
    mutex_lock(&inodes->lock);
    struct inode *inode = find(inodes, &key, name);
    mutex_unlock(&inodes->lock);
    return inode;
}

static struct inode *insert(struct inodes *inodes, const struct inode_key *key, gopfs_node *node,
                            const struct gopfs_stat *status)
{
    struct inode *inode = malloc(sizeof *inode);
    if (!inode)
        return NULL;
    *inode = (struct inode){.name = status->name,
                            .bytes = (uint32_t)status->memory,
                            .references = 1,
                            .is_directory = status->type == GOPFS_DIRECTORY,
                            .findable = !status->changes};
    memcpy(&inode->key, key, sizeof *key);
    if (inode->findable) {
        HASH_ADD_BYHASHVALUE(hh, inodes->table, key, sizeof *key, (unsigned)key->name_hash, inode);
        if (!inode->hh.tbl) {
            free(inode);
            return NULL;
        }
    }
    inode->node = gopfs_retain(node);

    struct inode *parent = key->parent;
    parent->references++;
    parent->children++;
    if (parent->children == 1 && parent != &inodes->root)
        dequeue(inodes, parent);
    enqueue(inodes, inode);
    inodes->bytes += inode->bytes;
    return inode;
}

struct inode *inodes_add(struct inodes *inodes, struct inode *parent, gopfs_node *node)
{
    struct gopfs_stat status;
    gopfs_stat(node, &status);
    struct inode_key key = key_of(parent, status.name);
    mutex_lock(&inodes->lock);
    struct inode *inode = find(inodes, &key, status.name);
    if (!inode)
        inode = insert(inodes, &key, node, &status);
    mutex_unlock(&inodes->lock);
    return inode;
}

static void discount_pages(struct inodes *inodes, struct inode *inode)
{
    if (!inode->paged)
        return;
    TAILQ_REMOVE(&inodes->paged, inode, paged_link);
    inodes->page_bytes -= inode->page_bytes;
    inode->paged = false;
}

static void take_out(struct inodes *inodes, struct inode *inode)
{
    assert(inode->children == 0);
    discount_pages(inodes, inode);
    if (inode->findable) {
        assert(inodes->table);
        HASH_DELETE(hh, inodes->table, inode);
    }
    dequeue(inodes, inode);
    inodes->bytes -= inode->bytes;
    struct inode *parent = inode->key.parent;
    parent->children--;
    if (parent->children == 0 && parent != &inodes->root)
        enqueue(inodes, parent);
}

void inodes_forget(struct inodes *inodes, struct inode *inode, uint64_t references)
{
    /* What goes is this inode and its nearest ancestors. They are freed without the lock. */
    struct inode *survivor = inode;
    mutex_lock(&inodes->lock);
    while (survivor != &inodes->root) {
        assert(references <= survivor->references);
        survivor->references -= references;
        if (survivor->references)
            break;
        take_out(inodes, survivor);
        survivor = survivor->key.parent;
        references = 1;
    }
    mutex_unlock(&inodes->lock);

    while (inode != survivor) {
        struct inode *parent = inode->key.parent;
        gopfs_release(inode->node);
        free(inode);
        inode = parent;
    }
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
    struct leaves *leaves = directories ? &inodes->directories : &inodes->files;
    size_t count = most < leaves->count ? most : leaves->count;
    for (size_t i = 0; i < count; i++) {
        out[i] = TAILQ_FIRST(&leaves->queue);
        out[i]->references++;
        dequeue(inodes, out[i]);
        enqueue(inodes, out[i]);
    }
    mutex_unlock(&inodes->lock);
    return count;
}

void inodes_note_pages(struct inodes *inodes, struct inode *inode, int64_t bytes)
{
    mutex_lock(&inodes->lock);
    discount_pages(inodes, inode);
    inode->page_bytes = (uint32_t)min64(inode->page_bytes + bytes, MOST_PAGE_BYTES);
    inode->paged = true;
    inodes->page_bytes += inode->page_bytes;
    TAILQ_INSERT_TAIL(&inodes->paged, inode, paged_link);
    mutex_unlock(&inodes->lock);
}

int64_t inodes_page_bytes(struct inodes *inodes, const struct inode *inode)
{
    mutex_lock(&inodes->lock);
    int64_t bytes = inode->page_bytes;
    mutex_unlock(&inodes->lock);
    return bytes;
}

bool inodes_have_stale_pages(struct inodes *inodes)
{
    mutex_lock(&inodes->lock);
    bool stale = inodes->page_bytes > MOST_PAGE_BYTES;
    mutex_unlock(&inodes->lock);
    return stale;
}

size_t inodes_take_paged(struct inodes *inodes, struct inode **out, size_t most)
{
    size_t count = 0;
    mutex_lock(&inodes->lock);
    while (count < most && inodes->page_bytes > KEPT_PAGE_BYTES) {
        struct inode *oldest = TAILQ_FIRST(&inodes->paged);
        if (!TAILQ_NEXT(oldest, paged_link))
            break;
        discount_pages(inodes, oldest);
        oldest->page_bytes = 0;
        oldest->references++;
        out[count++] = oldest;
    }
    mutex_unlock(&inodes->lock);
    return count;
}
