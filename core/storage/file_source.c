#include "core/storage/file_source.h"

#include "core/base/text.h"
#include "core/io/files.h"
#include "core/storage/path.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Reading through a gap up to this size is cheaper than another system call. */
enum { LARGEST_GAP = 8192, MOST_PARTS = 256 };
#define COPY_STEP MIB(64)

struct file_descriptor {
    struct cached cached;
    int file;
    bool linked; /* some file systems count no links at all */
};

struct file_load {
    struct source *source;
    struct file_descriptor *ready; /* the loader takes it over */
};

struct file_tag {
    char text[40];
};

static struct file_tag tag_of(const struct stat *status)
{
    struct file_tag tag;
    snprintf(tag.text, sizeof tag.text, "%llx:%llx", (unsigned long long)status->st_dev,
             (unsigned long long)status->st_ino);
    return tag;
}

bool file_source_is(const struct source *source, const struct stat *status)
{
    assert(source_is_open(source));
    return !source->remote && text_is(tag_of(status).text, source->version.tag);
}

static void close_descriptor(void *value)
{
    struct file_descriptor *descriptor = value;
    if (descriptor && descriptor->file >= 0)
        close(descriptor->file);
    free(descriptor);
}

static bool open_regular(const char *path, int *file, struct stat *status, struct error *err)
{
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    *file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (*file < 0)
        return error_errno(err, errno);
    if (fstat(*file, status) != 0)
        return error_errno(err, errno);
    if (S_ISDIR(status->st_mode))
        return error_errno(err, EISDIR);
    if (!S_ISREG(status->st_mode))
        return error_set(err, EINVAL,
                         "not a regular file: a pipe or a device can't be read in ranges");
    return true;
}

static struct file_descriptor *open_descriptor(const char *path, struct stat *status,
                                               struct error *err)
{
    struct file_descriptor *descriptor = allocate(1, sizeof *descriptor, err);
    if (!descriptor)
        return NULL;
    if (!open_regular(path, &descriptor->file, status, err)) {
        close_descriptor(descriptor);
        return NULL;
    }
    descriptor->cached.cost = 1;
    descriptor->linked = status->st_nlink > 0;
    return descriptor;
}

static bool fail_stale(struct error *err)
{
    return error_set(err, ESTALE, "the file has changed or gone since it was opened");
}

static struct file_descriptor *reopen(const struct source *source, struct error *err)
{
    struct stat status;
    struct file_descriptor *descriptor = open_descriptor(source->uri, &status, err);
    if (!descriptor) {
        if (err->code == ENOENT || err->code == ENOTDIR || err->code == EISDIR ||
            err->code == EINVAL)
            fail_stale(err);
        return NULL;
    }
    const char *expected = source->version.tag;
    if (expected && !text_is(expected, tag_of(&status).text)) {
        close_descriptor(descriptor);
        fail_stale(err);
        return NULL;
    }
    return descriptor;
}

static void *load_descriptor(struct request *req, void *context)
{
    struct file_load *load = context;
    struct file_descriptor *ready = load->ready;
    if (!ready)
        return reopen(load->source, &req->error);
    load->ready = NULL;
    return ready;
}

/* Takes over `ready`, which may be NULL. */
static struct file_descriptor *get_descriptor(struct request *req, struct source *source,
                                              struct file_descriptor *ready)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_descriptor, close_descriptor};
    struct file_load load = {source, ready};
    struct cache_key key = {.kind = &kind, .id = source->id};
    struct file_descriptor *descriptor = cache_get(req, source->io->descriptors, &key, &load);
    close_descriptor(load.ready);
    return descriptor;
}

static bool check_unchanged(const struct source_version *version,
                            const struct file_descriptor *descriptor, struct error *err)
{
    struct stat status;
    if (fstat(descriptor->file, &status) != 0)
        return error_errno(err, errno);
    bool removed = descriptor->linked && status.st_nlink == 0;
    if (removed || status.st_size != version->size ||
        status.st_mtim.tv_sec != version->mtime.tv_sec ||
        status.st_mtim.tv_nsec != version->mtime.tv_nsec)
        return fail_stale(err);
    return true;
}

/* Ends a use of `descriptor`. A write sets the time before it changes any byte, so bytes that were
 * read before this check passed are the version's own. After a read that failed, a change is the
 * better explanation. */
static bool check_and_release(const struct source *source, struct file_descriptor *descriptor,
                              struct error *err)
{
    bool unchanged = check_unchanged(&source->version, descriptor, err);
    if (!unchanged)
        cache_forget(descriptor);
    cache_release(descriptor);
    return unchanged;
}

static bool open_file(struct request *req, struct source *source, enum source_edge edge)
{
    (void)edge;
    struct stat status;
    struct file_descriptor *descriptor = open_descriptor(source->uri, &status, &req->error);
    if (!descriptor)
        return false;
    struct file_tag tag = tag_of(&status);
    struct source_version version = {status.st_size, status.st_mtim, tag.text};
    if (!source_set_version(source, &version, &req->error)) {
        close_descriptor(descriptor);
        return false;
    }
    /* If the cache doesn't take it, the first read opens the file again. */
    cache_release(get_descriptor(req, source, descriptor));
    return true;
}

static bool gather(int file, int64_t base, const struct piece *pieces, size_t count,
                   struct error *err)
{
    uint8_t skipped[LARGEST_GAP];
    struct iovec parts[MOST_PARTS];
    for (size_t i = 0; i < count;) {
        int64_t start = pieces[i].range.start;
        int64_t end = start;
        int used = 0;
        for (; i < count && used + 2 <= MOST_PARTS; i++) {
            int64_t gap = pieces[i].range.start - end;
            if (gap < 0 || gap > LARGEST_GAP)
                break;
            if (gap)
                parts[used++] = (struct iovec){skipped, (size_t)gap};
            parts[used++] = (struct iovec){pieces[i].out, (size_t)range_length(pieces[i].range)};
            end = pieces[i].range.end;
        }
        if (!file_read_parts(file, base + start, parts, used, err))
            return false;
    }
    return true;
}

static bool read_file(struct request *req, struct source *source, int64_t base,
                      const struct piece *pieces, size_t count)
{
    struct file_descriptor *descriptor = get_descriptor(req, source, NULL);
    if (!descriptor)
        return false;
    bool gathered = gather(descriptor->file, base, pieces, count, &req->error);
    if (!check_and_release(source, descriptor, &req->error))
        return false;
    return gathered;
}

static bool copy_range(struct request *req, int file, const struct region *from, int to,
                       int64_t *done)
{
    while (*done < from->length) {
        if (!request_check(req))
            return false;
        off_t offset = from->offset + *done;
        size_t size = (size_t)min64(from->length - *done, COPY_STEP);
        ssize_t result = copy_file_range(file, &offset, to, NULL, size, 0);
        if (result <= 0)
            break;
        *done += result;
    }
    return true;
}

static bool copy_file(struct request *req, const struct region *from, int to, int64_t *done)
{
    *done = 0;
    struct file_descriptor *descriptor = get_descriptor(req, from->source, NULL);
    if (!descriptor)
        return false;
    bool copied = copy_range(req, descriptor->file, from, to, done);
    if (!check_and_release(from->source, descriptor, &req->error))
        return false;
    return copied;
}

struct source *file_source_new(struct io *io, const char *uri, struct error *err)
{
    static const struct source_ops ops = {.open = open_file, .read = read_file, .copy = copy_file};
    char *path = path_of_uri(uri, err);
    if (!path)
        return NULL;
    struct source *source = source_allocate(io, &ops, sizeof *source, path, err);
    free(path);
    return source;
}
