#include "fs/fuse/server.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* Nothing that the kernel may keep ever changes. In seconds. */
#define FOR_EVER 1e9
/* gopfs_list's timeout starts anew at each entry, so a page that fills slowly goes out unfilled. */
#define LONGEST_FILLING SECONDS(1)
enum { DOT_ENTRIES = 2, BLOCK_SIZE = 4096, LONGEST_NAME = 1024 };

static const mode_t modes[] = {
    [GOPFS_DIRECTORY] = S_IFDIR | 0555,
    [GOPFS_FILE] = S_IFREG | 0444,
    [GOPFS_LINK] = S_IFLNK | 0777,
};

/* One request that may wait, from call_begin to call_end. */
struct fuse_call {
    struct server *server;
    struct interruptible watched;
    int code;          /* to reply with; 0 after a success */
    const char *cause; /* for the log, or NULL */
};

static void fail_for_memory(struct fuse_call *call)
{
    call->code = ENOMEM;
    call->cause = "out of memory";
}

/* Returns the request to call the library with, or NULL after a failure. */
static gopfs_request *call_begin(struct fuse_call *call, fuse_req_t request, uint64_t file)
{
    struct server *server = fuse_req_userdata(request);
    *call = (struct fuse_call){server, {request, gopfs_request_new(server->lifetime), file}};
    if (call->watched.request)
        interrupts_watch(&server->interrupts, &call->watched);
    else
        fail_for_memory(call);
    return call->watched.request;
}

/* Ends the waiting, and finds the errno. Only those that mean something to a reader are passed. */
static void call_settle(struct fuse_call *call, bool ok)
{
    bool interrupted = interrupts_unwatch(&call->server->interrupts, &call->watched);
    if (ok)
        return;
    const struct gopfs_error *error = gopfs_error(call->watched.request);
    call->code = error->code;
    call->cause = error->message;
    if (interrupted)
        call->code = EINTR;
    else if (error->code == ECANCELED || error->code == EEXIST || error->code == EINVAL)
        call->code = EIO;
    /* ENOENT goes out as an error, which the kernel doesn't keep: a folder may gain the name. */
    if (interrupted || (error->kind == GOPFS_NO_SUCH_NAME && !error->misnamed))
        call->cause = NULL;
}

/* Replies if the call has failed. */
static void call_end(struct fuse_call *call)
{
    const struct mounting *mounting = call->server->mounting;
    if (call->code && call->cause)
        mounting->failed(mounting->context, call->cause);
    if (call->code)
        fuse_reply_err(call->watched.from, call->code);
    gopfs_request_free(call->watched.request);
}

static struct gopfs_stat status_of(const struct inode *inode)
{
    struct gopfs_stat status;
    gopfs_stat(inode->node, &status);
    return status;
}

static struct fuse_entry_param entry_of(const struct server *server, const struct inode *inode)
{
    struct gopfs_stat status = status_of(inode);
    struct timespec mtime = {status.mtime_seconds, status.mtime_nanoseconds};
    return (struct fuse_entry_param){
        .ino = inodes_id(server->inodes, inode),
        .attr = {.st_ino = status.inode,
                 .st_mode = modes[status.type],
                 .st_nlink = 1,
                 .st_uid = server->owner,
                 .st_gid = server->group,
                 .st_size = status.size,
                 .st_blksize = open_policy_block_size(&server->opens, inode),
                 .st_blocks = divide_up(status.size, 512),
                 .st_atim = mtime,
                 .st_mtim = mtime,
                 .st_ctim = mtime},
        .attr_timeout = FOR_EVER,
        .entry_timeout = status.changes ? 0 : FOR_EVER,
    };
}

/* Takes over the reference. */
static void reply_entry(struct server *server, fuse_req_t request, struct inode *inode)
{
    struct fuse_entry_param entry = entry_of(server, inode);
    if (fuse_reply_entry(request, &entry) != 0)
        inodes_forget(server->inodes, inode, 1);
    inode_eviction_check(&server->eviction);
}

static void look_up_in_tree(struct fuse_call *call, struct inode *parent, const char *name)
{
    gopfs_node *node = gopfs_lookup(call->watched.request, parent->node, name, GOPFS_ONE_NAME);
    call_settle(call, node != NULL);
    if (!node)
        return;
    struct inode *inode = inodes_add(call->server->inodes, parent, node);
    gopfs_release(node);
    if (inode)
        reply_entry(call->server, call->watched.from, inode);
    else
        fail_for_memory(call);
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent_id, const char *name)
{
    struct server *server = fuse_req_userdata(request);
    struct inode *parent = inodes_get(server->inodes, parent_id);
    struct inode *known = inodes_find(server->inodes, parent, name);
    if (known) {
        reply_entry(server, request, known);
        return;
    }
    struct fuse_call call;
    if (call_begin(&call, request, 0))
        look_up_in_tree(&call, parent, name);
    call_end(&call);
}

static void on_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups)
{
    struct server *server = fuse_req_userdata(request);
    inodes_forget(server->inodes, inodes_get(server->inodes, id), lookups);
    fuse_reply_none(request);
}

static void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    (void)file;
    struct server *server = fuse_req_userdata(request);
    struct fuse_entry_param entry = entry_of(server, inodes_get(server->inodes, id));
    fuse_reply_attr(request, &entry.attr, entry.attr_timeout);
}

/* The kernel asks only for access() and chdir(), and only without default_permissions. It refuses
 * writing by itself, and whoever it lets into the mount may read. */
static void on_access(fuse_req_t request, fuse_ino_t id, int mask)
{
    struct server *server = fuse_req_userdata(request);
    bool is_file = status_of(inodes_get(server->inodes, id)).type == GOPFS_FILE;
    fuse_reply_err(request, is_file && (mask & X_OK) ? EACCES : 0);
}

static void on_readlink(fuse_req_t request, fuse_ino_t id)
{
    struct fuse_call call;
    char target[PATH_MAX] = "";
    if (call_begin(&call, request, 0)) {
        gopfs_node *node = inodes_get(call.server->inodes, id)->node;
        int64_t size = gopfs_read(call.watched.request, node, target, sizeof target - 1, 0);
        call_settle(&call, size >= 0);
    }
    if (!call.code)
        fuse_reply_readlink(request, target);
    call_end(&call);
}

static void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct server *server = fuse_req_userdata(request);
    struct inode *inode = inodes_get(server->inodes, id);
    enum open_way way =
        open_policy_choose(&server->opens, inode, inodes_page_bytes(server->inodes, inode));
    if (way == OPEN_UNASKED) {
        fuse_reply_err(request, ENOSYS);
        return;
    }
    if (way == OPEN_DIRECT && open_policy_starts_early(&server->opens, inode))
        gopfs_prefetch(inode->node);
    file->direct_io = way == OPEN_DIRECT;
    file->keep_cache = 1;
    fuse_reply_open(request, file);
}

/* The reply is never short before the end of the file: the kernel would take that for the end. */
static void read_from_tree(struct fuse_call *call, gopfs_node *node, struct range range)
{
    size_t size = (size_t)range_length(range);
    struct iovec bytes = {malloc(size + 1), size};
    if (!bytes.iov_base) {
        call_settle(call, true);
        fail_for_memory(call);
        return;
    }
    int64_t got = gopfs_read(call->watched.request, node, bytes.iov_base, size, range.start);
    call_settle(call, got >= 0);
    if (got >= 0)
        fuse_reply_iov(call->watched.from, &bytes, 1);
    free(bytes.iov_base);
}

static void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    struct server *server = fuse_req_userdata(request);
    struct inode *inode = inodes_get(server->inodes, id);
    struct gopfs_stat status = status_of(inode);
    /* Only a read that bypasses the page cache has an owner. */
    bool paged = file->lock_owner == 0;
    int64_t start = min64(offset, status.size);
    struct read_request asked = {id, fuse_req_ctx(request)->pid, {start, start + (int64_t)size}};
    int code = paged ? failed_reads_answer(&server->failed_reads, &asked) : 0;
    if (code) {
        fuse_reply_err(request, code);
        return;
    }

    struct fuse_call call;
    struct range range = {start, min64(asked.range.end, status.size)};
    if (paged && status.decoded) {
        inodes_note_pages(server->inodes, inode, range_length(range));
        inode_eviction_check(&server->eviction);
    }
    server->opens.reads++;
    if (call_begin(&call, request, paged ? status.inode : 0))
        read_from_tree(&call, inode->node, range);
    server->opens.reads--;
    if (paged && call.code && call.code != EINTR) {
        bool is_news = failed_reads_note_failure(&server->failed_reads, &asked, call.code);
        if (!is_news)
            call.cause = NULL;
    }
    call_end(&call);
}

struct directory_page {
    struct server *server;
    fuse_req_t request;
    struct inode *directory;
    bool plus;
    char *data;
    size_t size, used;
    size_t inodes; /* given to the kernel in it */
    int64_t send_by;
};

/* False if it doesn't fit. One without an inode has id 0, which leaves its attributes to a lookup.
 */
static bool put_entry(struct directory_page *page, const struct gopfs_entry *entry, off_t next)
{
    struct fuse_entry_param found = {
        .attr = {.st_ino = entry->inode, .st_mode = modes[entry->type]}};
    char *to = page->data + page->used;
    size_t room = page->size - page->used;
    if (entry->node) {
        if (fuse_add_direntry_plus(page->request, NULL, 0, entry->name, NULL, 0) > room)
            return false;
        struct inode *inode = inodes_add(page->server->inodes, page->directory, entry->node);
        if (inode) {
            found = entry_of(page->server, inode);
            page->inodes++;
        }
    }
    size_t size;
    if (page->plus)
        size = fuse_add_direntry_plus(page->request, to, room, entry->name, &found, next);
    else
        size = fuse_add_direntry(page->request, to, room, entry->name, &found.attr, next);
    if (size > room)
        return false;
    page->used += size;
    return true;
}

static int put_listed(void *context, const struct gopfs_entry *entry)
{
    struct directory_page *page = context;
    if (!put_entry(page, entry, entry->next + DOT_ENTRIES))
        return 1;
    return clock_coarse() > page->send_by;
}

static bool fill_page(gopfs_request *request, struct directory_page *page, off_t offset)
{
    const struct inode *directory = page->directory;
    const struct inode *parent = directory->key.parent ? directory->key.parent : directory;
    for (; offset < DOT_ENTRIES; offset++) {
        struct gopfs_entry dot = {.name = offset ? ".." : ".",
                                  .type = GOPFS_DIRECTORY,
                                  .inode = status_of(offset ? parent : directory).inode};
        if (!put_entry(page, &dot, offset + 1))
            return true;
    }
    unsigned flags = page->plus ? GOPFS_WITH_NODES : 0;
    return gopfs_list(request, directory->node, offset - DOT_ENTRIES, flags, put_listed, page) == 0;
}

static void list(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, bool plus)
{
    struct server *server = fuse_req_userdata(request);
    struct directory_page page = {.server = server,
                                  .request = request,
                                  .directory = inodes_get(server->inodes, id),
                                  .plus = plus,
                                  .data = malloc(size),
                                  .size = size,
                                  .send_by = clock_now() + LONGEST_FILLING};
    struct fuse_call call = {server, {request}};
    if (!page.data) {
        fail_for_memory(&call);
    } else if (call_begin(&call, request, 0)) {
        bool filled = fill_page(call.watched.request, &page, offset);
        /* Inodes that were counted must reach the kernel. It then asks for the rest. */
        call_settle(&call, filled || page.inodes);
    }
    if (!call.code)
        fuse_reply_buf(request, page.data, page.used);
    call_end(&call);
    free(page.data);
    inode_eviction_check(&server->eviction);
}

static void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    (void)file;
    list(request, id, size, offset, false);
}

static void on_readdirplus(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                           struct fuse_file_info *file)
{
    (void)file;
    list(request, id, size, offset, true);
}

static void on_statfs(fuse_req_t request, fuse_ino_t id)
{
    (void)id;
    fuse_reply_statfs(request, &(struct statvfs){.f_bsize = BLOCK_SIZE,
                                                 .f_frsize = BLOCK_SIZE,
                                                 .f_namemax = LONGEST_NAME});
}

const struct fuse_lowlevel_ops server_handlers = {
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .access = on_access,
    .readlink = on_readlink,
    .open = on_open,
    .read = on_read,
    .readdir = on_readdir,
    .readdirplus = on_readdirplus,
    .statfs = on_statfs,
};
