#include "fs/fuse/session.h"

#include "fs/fuse/server.h"
#include "fs/fuse/signals.h"

#include "core/base/text.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define DEVICE "/dev/fuse"

enum {
    MOST_WORKERS = 256,
    MOST_BACKGROUND = 1024,
    HIGH_DESCRIPTOR = 200,
    LARGEST_REQUEST = 1 << 20,           /* the kernel's limit */
    FLAG2_DIRECT_IO_ALLOW_MMAP = 1 << 4, /* since Linux 6.6 */
    INODES_SHARE = 8,                    /* of the memory budget, one part in this many */
};

/* libfuse and fusermount3 tell their causes only to stderr, at times in several lines. And with
 * auto_unmount, fusermount3 stays on, and must not hold the caller's streams. */
struct capture {
    int file, saved[3];
};

static struct capture capture_begin(void)
{
    struct capture capture = {memfd_create("messages", MFD_CLOEXEC)};
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        capture.saved[stream] = -1;
        if (capture.file >= 0)
            capture.saved[stream] = fcntl(stream, F_DUPFD_CLOEXEC, 3);
        if (capture.saved[stream] >= 0)
            dup2(capture.file, stream);
    }
    return capture;
}

/* Makes the first line that was written the text of `err`. */
static void capture_end(const struct capture *capture, int code, struct error *err)
{
    char said[512] = "";
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (capture->saved[stream] >= 0) {
            dup2(capture->saved[stream], stream);
            close(capture->saved[stream]);
        }
    if (capture->file >= 0) {
        (void)!pread(capture->file, said, sizeof said - 1, 0);
        close(capture->file);
    }
    const char *cause = *said ? said : "FUSE gave no cause";
    text_take(&cause, "fuse: ");
    error_format(err, code, "%.*s", (int)strcspn(cause, "\n"), cause);
}

static void on_init(void *context, struct fuse_conn_info *connection)
{
    struct server *server = context;
    connection->want |= connection->capable & FUSE_CAP_CACHE_SYMLINKS;
    connection->want &= ~(unsigned)FUSE_CAP_AUTO_INVAL_DATA;
    connection->max_background = MOST_BACKGROUND;
    connection->congestion_threshold = MOST_BACKGROUND;
    connection->max_write = LARGEST_REQUEST;
    connection->max_read = server->max_read;
    server->opens.optional = connection->capable & FUSE_CAP_NO_OPEN_SUPPORT;
    server->parallel_lookups = connection->capable & FUSE_CAP_PARALLEL_DIROPS;
    server->owes_flags = true;
    server->mounting->ready(server->mounting->context);
}

/* libfuse before 3.17.1 leaves the first flag out of its reply to INIT, and then one slow lookup
 * blocks its whole directory. Before 3.16 it doesn't know the second. */
static void add_flags(const struct server *server, struct iovec *reply)
{
    struct fuse_init_out *init = reply->iov_base;
    if (server->parallel_lookups)
        init->flags |= FUSE_PARALLEL_DIROPS;
    if (server->opens.maps_direct_files && reply->iov_len >= sizeof *init) {
        init->flags |= FUSE_INIT_EXT;
        init->flags2 |= FLAG2_DIRECT_IO_ALLOW_MMAP;
    }
}

static ssize_t write_reply(int device, struct iovec *parts, int count, void *context)
{
    struct server *server = context;
    if (server->owes_flags && count == 2 && parts[1].iov_len >= FUSE_COMPAT_22_INIT_OUT_SIZE) {
        server->owes_flags = false;
        add_flags(server, &parts[1]);
    }
    return writev(device, parts, count);
}

static ssize_t read_request(int device, void *out, size_t size, void *context)
{
    struct server *server = context;
    const struct {
        struct fuse_in_header header;
        struct fuse_init_in init;
    } *request = out;
    ssize_t got = read(device, out, size);
    if (got >= (ssize_t)sizeof *request && request->header.opcode == FUSE_INIT)
        server->opens.maps_direct_files = (request->init.flags & FUSE_INIT_EXT) &&
                                          (request->init.flags2 & FLAG2_DIRECT_IO_ALLOW_MMAP);
    return got;
}

/* Options of fstab that are for mount(8), or mean nothing here, and that libfuse would refuse. */
#define IGNORED(name) FUSE_OPT_KEY(name, FUSE_OPT_KEY_DISCARD)

static const struct fuse_opt own_options[] = {
    {"max_read=%u", offsetof(struct server, max_read), 0},
    FUSE_OPT_KEY("max_read=", FUSE_OPT_KEY_KEEP),
    IGNORED("defaults"),
    IGNORED("auto"),
    IGNORED("noauto"),
    IGNORED("user"),
    IGNORED("users"),
    IGNORED("nouser"),
    IGNORED("nofail"),
    IGNORED("_netdev"),
    IGNORED("nonempty"),
    IGNORED("relatime"),
    IGNORED("nodiratime"),
    IGNORED("strictatime"),
    IGNORED("lazytime"),
    FUSE_OPT_END,
};

/* The last of two options that disagree wins. The caller frees `*all`, also after a failure. */
static bool join_options(const char *name, const char *options, char **all, struct error *err)
{
    char *fsname = text_format(err, "fsname=%s", name);
    if (!fsname)
        return false;
    int status = fuse_opt_add_opt_escaped(all, fsname);
    free(fsname);
    if (status == 0 && *options)
        status = fuse_opt_add_opt(all, options);
    if (status == 0)
        status = fuse_opt_add_opt(all, "subtype=gopfs,ro,nosuid,nodev");
    if (status != 0)
        return error_memory(err);
    return true;
}

static bool make_session(struct server *server, const char *name, const char *options,
                         struct error *err)
{
    char *all = NULL;
    if (join_options(name, options, &all, err)) {
        struct fuse_args args = FUSE_ARGS_INIT(3, ((char *[]){"gopfs", "-o", all, NULL}));
        struct fuse_lowlevel_ops handlers = server_handlers;
        handlers.init = on_init;
        struct capture capture = capture_begin();
        if (fuse_opt_parse(&args, server, own_options, NULL) == 0)
            server->session = fuse_session_new(&args, &handlers, sizeof handlers, server);
        capture_end(&capture, EINVAL, err);
        fuse_opt_free_args(&args);
    }
    free(all);
    return server->session != NULL;
}

bool session_check_options(const char *options, struct error *err)
{
    struct server server = {0};
    if (!make_session(&server, "gopfs", options, err))
        return false;
    fuse_session_destroy(server.session);
    return true;
}

static bool explain_device(struct error *err)
{
    int device = open(DEVICE, O_RDWR | O_CLOEXEC);
    int code = errno;
    if (device >= 0) {
        close(device);
        return false;
    }
    error_from_errno(err, code);
    const char *cure = code == EACCES ? "this user needs to read and write it"
                                      : "run modprobe fuse, or give the container --device " DEVICE;
    size_t length = strlen(err->text);
    snprintf(err->text + length, sizeof err->text - length,
             " (%s; gopfs ls, cat and serve work without it)", cure);
    error_prefix(err, DEVICE);
    return true;
}

static bool attach(struct server *server, struct error *err)
{
    const char *point = server->mounting->point;
    struct capture capture = capture_begin();
    int status = fuse_session_mount(server->session, point);
    capture_end(&capture, EIO, err);
    if (status == 0)
        return true;
    if (!explain_device(err))
        error_prefix(err, "%s", point);
    return false;
}

static void stop_serving(void *context)
{
    struct server *server = context;
    gopfs_cancel(server->lifetime);
    inode_eviction_stop(&server->eviction);
    fuse_session_exit(server->session);
}

static bool run_loop(struct server *server, struct signals *signals, struct error *err)
{
    static const struct fuse_custom_io io = {.writev = write_reply, .read = read_request};
    if (fuse_session_custom_io(server->session, &io, fuse_session_fd(server->session)) != 0)
        return error_memory(err);
    struct fuse_loop_config *config = fuse_loop_cfg_create();
    if (!config)
        return error_memory(err);
    fuse_loop_cfg_set_max_threads(config, MOST_WORKERS);

    bool ok = false;
    if (!interrupts_start(&server->interrupts, err))
        goto done;
    if (!inode_eviction_start(&server->eviction, server->inodes, server->session, err))
        goto done;
    if (!signals_start(signals, stop_serving, server, err))
        goto done;
    int result = fuse_session_loop_mt(server->session, config);
    signals_finish(signals);
    ok = result >= 0;
    if (!ok)
        error_from_errno(err, -result);
done:
    inode_eviction_stop(&server->eviction);
    interrupts_stop(&server->interrupts);
    fuse_loop_cfg_destroy(config);
    return ok;
}

static bool serve(struct server *server, struct error *err)
{
    struct signals signals = {0};
    signals_hold(&signals);
    if (!attach(server, err))
        return false;
    /* After a kill, fusermount3's auto_unmount acts only if the device was closed before its
     * socket, and the kernel releases the highest descriptor first. */
    int copy = fcntl(fuse_session_fd(server->session), F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    bool ok = run_loop(server, &signals, err);
    if (!ok)
        error_prefix(err, "%s", server->mounting->point);
    if (copy >= 0)
        close(copy);
    fuse_session_unmount(server->session);
    return ok;
}

bool session_run(const struct mounting *mounting, struct error *err)
{
    struct server server = {.mounting = mounting, .owner = getuid(), .group = getgid()};
    failed_reads_init(&server.failed_reads);
    server.lifetime = gopfs_request_new(NULL);
    if (!server.lifetime)
        return error_memory(err);

    bool ok = false;
    server.inodes =
        inodes_new(gopfs_root(mounting->tree), mounting->cache_limit / INODES_SHARE, err);
    if (!server.inodes)
        goto done;
    if (!make_session(&server, gopfs_name(mounting->tree), mounting->options, err))
        goto done;
    ok = serve(&server, err);
    fuse_session_destroy(server.session);
done:
    inodes_free(server.inodes);
    gopfs_request_free(server.lifetime);
    return ok;
}
