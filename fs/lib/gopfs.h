/* libgopfs: the tree that a gopfs mount shows, and the other commands, in the caller's process.
 *
 * Every function is thread-safe. The library installs no signal handler and changes no limit of the
 * process. A tree and its nodes stay valid in the child of a fork, whatever other threads were
 * doing, and keep the versions of their sources there. Use new requests in the child.
 *
 * Later releases only add: functions, flags, and members at the end of structures that the library
 * owns. docs/library.md has an example and the commands of gopfs_run. */
#ifndef GOPFS_H
#define GOPFS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gopfs_request gopfs_request;
typedef struct gopfs_tree gopfs_tree;
typedef struct gopfs_node gopfs_node;

/* Such as "0.1.0". */
const char *gopfs_version(void);

/* A function that can wait takes a request, through which it can be cancelled and in which it
 * leaves its error. A request serves any number of calls, on one thread at a time. Each call has
 * the option `timeout` to itself.
 *
 * Cancelling `parent`, which may be NULL and must outlive the request, cancels this one too.
 * Returns NULL for want of memory. */
gopfs_request *gopfs_request_new(gopfs_request *parent);
/* Takes NULL too. */
void gopfs_request_free(gopfs_request *request);

/* Ends the request's call, and all its later ones, with ECANCELED. No other request suffers from
 * that. Call it from any thread, or from a signal handler. */
void gopfs_cancel(gopfs_request *request);

enum gopfs_error_kind {
    GOPFS_FAILED,
    GOPFS_NO_SUCH_NAME, /* an ENOENT that is an answer; that of a source which is gone has FAILED */
    GOPFS_BAD_USAGE,    /* the EINVAL of a wrong option or command */
};

struct gopfs_error {
    enum gopfs_error_kind kind;
    /* ENOENT, ENOTDIR, EISDIR, EACCES, ESTALE, ETIMEDOUT, ECANCELED, ENOMEM, ELOOP, EEXIST, EINVAL,
     * or for every other cause EIO. */
    int code;
    const char *message; /* names the file and the cause, and holds no secret */
    /* Not 0 for a GOPFS_NO_SUCH_NAME that is worth showing: the name is malformed or past a limit,
     * and `message` says what would be right. */
    int misnamed;
};

/* Why the request's latest failed call failed. It lasts until the next such call. */
const struct gopfs_error *gopfs_error(const gopfs_request *request);

/* Is told of what fails no call but should be known, from any thread. */
typedef void gopfs_warning_fn(void *context, const char *message);

/* Opens a video, a pack, a blob file, a directory or a table, by path, URL or URI. The tokens
 * and headers of the user go to this source's host alone.
 *
 * `options` is NULL or ends with NULL. They are those of a mount, such as "memory=1G". "list" says
 * that `source` is a file of paths and URLs, and "hide=PATH" leaves a local directory out of the
 * tree. "latest=JSON" takes another tree's .gopfs/latest.json, so that tables show the same
 * snapshots, and hf:// sources the same commits. `warn` may be NULL. Returns NULL after a failure.
 */
gopfs_tree *gopfs_open(gopfs_request *request, const char *source, const char *const *options,
                       gopfs_warning_fn *warn, void *context);
/* No call may be running, and every node must have been released. Takes NULL too. */
void gopfs_close(gopfs_tree *tree);

/* These two last as long as the tree. The name is the source's, without secrets. */
gopfs_node *gopfs_root(const gopfs_tree *tree);
const char *gopfs_name(const gopfs_tree *tree);

enum { GOPFS_ONE_NAME = 1 }; /* `path` is one entry's name, and a symlink is not followed */

/* Finds a path such as "000001/frames/12.npy" from `directory`, and follows symlinks. Returns a
 * node that the caller releases, or NULL. A node's size and bytes never change. */
gopfs_node *gopfs_lookup(gopfs_request *request, gopfs_node *directory, const char *path,
                         unsigned flags);
gopfs_node *gopfs_retain(gopfs_node *node);
/* Takes NULL too. */
void gopfs_release(gopfs_node *node);

enum gopfs_type { GOPFS_DIRECTORY, GOPFS_FILE, GOPFS_LINK };

struct gopfs_stat {
    const char *name; /* lasts as long as the node; the root's is empty */
    enum gopfs_type type;
    int changes; /* nonzero if another lookup of the name may find other bytes */
    int64_t size;
    int64_t mtime_seconds, mtime_nanoseconds;
    uint64_t inode;   /* a hash of the path, so the same in every tree */
    int64_t memory;   /* what holding the node takes of the option `memory` */
    int64_t decoded;  /* nonzero for decoded pictures: large, and seldom worth keeping */
    int64_t page;     /* nonzero for a web page that gopfs made, unlike any file of the source */
    int64_t uncached; /* nonzero if reading ahead of what is wanted would cost requests */
    int64_t reserved[1];
};

/* It never waits, and cannot fail. */
void gopfs_stat(const gopfs_node *node, struct gopfs_stat *out);

/* All of it is borrowed for the visit. */
struct gopfs_entry {
    const char *name;
    enum gopfs_type type;
    uint64_t inode;
    int64_t next;     /* the position of the entry after it */
    gopfs_node *node; /* with GOPFS_WITH_NODES, if making it took no I/O; else NULL */
};

/* Returns 0 to go on. It may call the library, with the same request too. */
typedef int gopfs_visit_fn(void *context, const struct gopfs_entry *entry);

enum { GOPFS_WITH_NODES = 1 };

/* Shows the entries from `position` on, of which 0 is the first. The timeout starts anew after
 * each. Returns 0, also if `visit` has ended it, or -1. */
int gopfs_list(gopfs_request *request, gopfs_node *directory, int64_t position, unsigned flags,
               gopfs_visit_fn *visit, void *context);

/* Reads a file, or a symlink's target. Returns the count of bytes, which is below `size` only at
 * the end, or -1. */
int64_t gopfs_read(gopfs_request *request, gopfs_node *node, void *out, size_t size,
                   int64_t offset);

/* Says that a file will soon be read from its start. An array of frames is then fetched and decoded
 * in the background, as far as the option `memory` allows. It never waits, and cannot fail. */
void gopfs_prefetch(gopfs_node *node);

/* Gets one JSON object. Events come one at a time, from any thread. Returning anything but 0 ends
 * the command with ECANCELED. */
typedef int gopfs_event_fn(void *context, const char *event);

/* Runs a command that is given as a JSON object, such as
 * {"command": "merge", "inputs": ["a.video", "b.video"], "output": "all.video"}.
 * `on_event` may be NULL. Returns 0 or -1. */
int gopfs_run(gopfs_request *request, const char *command, gopfs_event_fn *on_event, void *context);

#ifdef __cplusplus
}
#endif

#endif
