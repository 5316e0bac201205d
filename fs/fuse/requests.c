/* The kernel's requests, answered from the tree. */
#include "fs/fuse/server.h"

#include "core/base/request.h"

#include <limits.h>
#include <stdlib.h>

/* Nothing that the kernel may keep ever changes. In seconds. */
#define FOR_EVER 1e9

enum { DOT_ENTRIES = 2, BLOCK_SIZE = 4096 };

static const mode_t modes[] = {
    [NODE_DIRECTORY] = S_IFDIR | 0555,
    [NODE_FILE] = S_IFREG | 0444,
    [NODE_LINK] = S_IFLNK | 0777,
};

static struct server *begin(struct request *req, fuse_req_t request)
{
    struct server *server = fuse_req_userdata(request);
    *req = request_child(&server->lifetime);
    request_renew(req, server->io->options.timeout);
    return server;
}

/* Others would mislead: ENOSYS switches a request off, and EINTR makes a program try for ever. */
static int errno_for(const struct error *err)
{
    static const int passed[] = {ENOENT, ENOTDIR, EISDIR, EACCES, ESTALE, ETIMEDOUT, ENOMEM, ELOOP};
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        if (err->code == passed[i])
            return err->code;
    return err->code == EGONE ? ENOENT : EIO;
}

static void fail(struct server *server, fuse_req_t request, const struct error *err)
{
    log_error(&server->io->log, "%s", err->text);
    fuse_reply_err(request, errno_for(err));
}

static struct fuse_entry_param entry_of(const struct server *server, const struct inode *inode)
{
    struct node_status status = node_status(inode->node);
    return (struct fuse_entry_param){
        .ino = inodes_id(server->inodes, inode),
        .attr = {.st_ino = status.inode,
                 .st_mode = modes[status.type],
                 .st_nlink = 1,
                 .st_uid = server->owner,
                 .st_gid = server->group,
                 .st_size = status.size,
                 .st_blocks = divide_up(status.size, 512),
                 .st_atim = status.mtime,
                 .st_mtim = status.mtime,
                 .st_ctim = status.mtime},
        .attr_timeout = FOR_EVER,
        .entry_timeout = status.changes ? 0 : FOR_EVER,
    };
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent_id, const char *name)
{
    struct request own, *req = &own;
    struct server *server = begin(req, request);
    struct inode *parent = inodes_get(server->inodes, parent_id);
    struct inode *inode = inodes_find(server->inodes, parent, name);

    if (!inode) {
        struct node *node = node_lookup(req, parent->node, name);
        inode = node ? inodes_add(server->inodes, parent, node, &req->error) : NULL;
        node_release(node);
    }
    if (inode) {
        struct fuse_entry_param entry = entry_of(server, inode);
        if (fuse_reply_entry(request, &entry) != 0)
            inodes_forget(server->inodes, inode, 1);
        keeper_check(server);
    } else if (req->error.code == ENOENT) {
        /* As an error, which the kernel doesn't keep: a folder may gain the name. */
        fuse_reply_err(request, ENOENT);
    } else {
        fail(server, request, &req->error);
    }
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

static void on_readlink(fuse_req_t request, fuse_ino_t id)
{
    struct request own, *req = &own;
    struct server *server = begin(req, request);
    struct node *node = inodes_get(server->inodes, id)->node;
    char target[PATH_MAX] = "";
    struct range all = {0, min64(node_status(node).size, PATH_MAX - 1)};

    if (node_read(req, node, all, target))
        fuse_reply_readlink(request, target);
    else
        fail(server, request, &req->error);
}

/* After ENOSYS the kernel opens files by itself, and keeps their pages. */
static void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    (void)id;
    const struct server *server = fuse_req_userdata(request);
    file->keep_cache = 1;
    if (server->needs_no_open)
        fuse_reply_err(request, ENOSYS);
    else
        fuse_reply_open(request, file);
}

/* The reply is never short before the end of the file: the kernel would take that for the end. */
static void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    (void)file;
    struct request own, *req = &own;
    struct server *server = begin(req, request);
    struct node *node = inodes_get(server->inodes, id)->node;
    int64_t file_size = node_status(node).size, start = min64(offset, file_size);
    struct range range = {start, start + min64((int64_t)size, file_size - start)};
    struct read_request asked = {id, fuse_req_ctx(request)->pid, {start, start + (int64_t)size}};
    int code = failed_reads_answer(&server->repeats, &asked);
    if (code) {
        fuse_reply_err(request, code);
        return;
    }

    struct iovec bytes = {malloc((size_t)range_length(range) + 1), (size_t)range_length(range)};
    if (bytes.iov_base ? node_read(req, node, range, bytes.iov_base) : error_memory(&req->error))
        fuse_reply_iov(request, &bytes, 1);
    else if (failed_reads_note_failure(&server->repeats, &asked, errno_for(&req->error)))
        fail(server, request, &req->error);
    else
        fuse_reply_err(request, errno_for(&req->error));
    free(bytes.iov_base);
}

struct page {
    struct server *server;
    fuse_req_t request;
    struct inode *directory;
    bool plus;
    char *data;
    size_t size, used;
    size_t inodes; /* given to the kernel in it */
};

/* An entry without an inode has id 0, which leaves its attributes to a lookup. */
static bool put_entry(struct page *page, const struct entry *entry, uint64_t number, off_t next)
{
    struct fuse_entry_param found = {.attr = {.st_ino = number, .st_mode = modes[entry->type]}};
    char *to = page->data + page->used;
    size_t room = page->size - page->used;
    if (entry->node) {
        if (fuse_add_direntry_plus(page->request, NULL, 0, entry->name, NULL, 0) > room)
            return false;
        struct error left_to_lookup;
        struct inode *inode =
            inodes_add(page->server->inodes, page->directory, entry->node, &left_to_lookup);
        if (inode) {
            found = entry_of(page->server, inode);
            page->inodes++;
        }
    }
    size_t size = page->plus
                      ? fuse_add_direntry_plus(page->request, to, room, entry->name, &found, next)
                      : fuse_add_direntry(page->request, to, room, entry->name, &found.attr, next);
    if (size <= room)
        page->used += size;
    return size <= room;
}

static bool put_listed(void *context, const struct entry *entry)
{
    struct page *page = context;
    return put_entry(page, entry, node_inode_of(page->directory->node, entry->name),
                     entry->next + DOT_ENTRIES);
}

static bool fill_page(struct request *req, struct page *page, off_t offset)
{
    struct node *node = page->directory->node;
    for (; offset < DOT_ENTRIES; offset++) {
        const struct node *dot = offset && node_parent(node) ? node_parent(node) : node;
        struct entry entry = {offset ? ".." : ".", NODE_DIRECTORY};
        if (!put_entry(page, &entry, node_status(dot).inode, offset + 1))
            return true;
    }
    return node_list(req, node,
                     &(struct listing){offset - DOT_ENTRIES, page->plus, put_listed, page});
}

static void list(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, bool plus)
{
    struct request own, *req = &own;
    struct server *server = begin(req, request);
    struct page page = {server, request, inodes_get(server->inodes, id), plus, malloc(size), size};

    bool ok = page.data ? fill_page(req, &page, offset) : error_memory(&req->error);
    /* Inodes that were counted must reach the kernel. It then asks for the rest. */
    if (ok || page.inodes)
        fuse_reply_buf(request, page.data, page.used);
    else
        fail(server, request, &req->error);
    free(page.data);
    keeper_check(server);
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
    fuse_reply_statfs(
        request,
        &(struct statvfs){.f_bsize = BLOCK_SIZE, .f_frsize = BLOCK_SIZE, .f_namemax = NAME_MAX});
}

const struct fuse_lowlevel_ops request_handlers = {
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .readlink = on_readlink,
    .open = on_open,
    .read = on_read,
    .readdir = on_readdir,
    .readdirplus = on_readdirplus,
    .statfs = on_statfs,
};
