/* Local sources. Their descriptors live in a cache, so any number of them can be open. */
#include "core/io/backing.h"

#include "core/base/text.h"
#include "core/io/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Reading through a gap up to this size is cheaper than another system call. */
enum { LARGEST_GAP = 8192, MOST_PARTS = 256 };
#define COPY_STEP MIB(64)

struct descriptor {
    struct cached cached;
    int file;
    bool linked; /* some file systems count no links at all */
};

struct opening {
    struct source *source;
    struct descriptor *ready; /* the loader takes it over */
};

struct source_version source_version_of(const struct stat *status, char tag[LOCAL_TAG_SIZE])
{
    snprintf(tag, LOCAL_TAG_SIZE, "%llx:%llx", (unsigned long long)status->st_dev,
             (unsigned long long)status->st_ino);
    return (struct source_version){status->st_size, status->st_mtim, tag};
}

static void close_descriptor(void *value)
{
    struct descriptor *descriptor = value;
    if (descriptor && descriptor->file >= 0)
        close(descriptor->file);
    free(descriptor);
}

static struct descriptor *open_regular(const char *path, struct stat *status, struct error *err)
{
    struct descriptor *descriptor = allocate(1, sizeof *descriptor, err);
    if (!descriptor)
        return NULL;
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    descriptor->file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor->file < 0 || fstat(descriptor->file, status) != 0)
        error_from_errno(err, errno);
    else if (S_ISDIR(status->st_mode))
        error_from_errno(err, EISDIR);
    else if (!S_ISREG(status->st_mode))
        error_format(err, EINVAL, "not a regular file: a pipe or a device can't be read in ranges");
    else {
        descriptor->cached.cost = 1;
        descriptor->linked = status->st_nlink > 0;
        return descriptor;
    }
    close_descriptor(descriptor);
    return NULL;
}

static bool fail_stale(struct error *err)
{
    return error_set(err, ESTALE, "the file has changed or gone since it was opened");
}

static void *load_descriptor(struct request *req, void *context)
{
    struct opening *opening = context;
    struct descriptor *descriptor = opening->ready;
    opening->ready = NULL;
    if (descriptor)
        return descriptor;
    struct stat status;
    descriptor = open_regular(opening->source->uri, &status, &req->error);
    if (!descriptor) {
        if (req->error.code == ENOENT || req->error.code == ENOTDIR || req->error.code == EISDIR ||
            req->error.code == EINVAL)
            fail_stale(&req->error);
        return NULL;
    }
    char tag[LOCAL_TAG_SIZE];
    const char *expected = opening->source->version.tag;
    if (!expected || text_is(expected, source_version_of(&status, tag).tag))
        return descriptor;
    close_descriptor(descriptor);
    fail_stale(&req->error);
    return NULL;
}

static struct descriptor *get_descriptor(struct request *req, struct source *source,
                                         struct descriptor *ready)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_descriptor, close_descriptor};
    struct opening opening = {source, ready};
    struct cache_key key = {.kind = &kind, .id = source->id};
    struct descriptor *descriptor = cache_get(req, source->io->descriptors, &key, &opening);
    close_descriptor(opening.ready);
    return descriptor;
}

/* Ends a use of `descriptor`. A write sets the time before it changes any byte, so bytes that were
 * read before this check passed are the version's own. */
static bool check_and_release(const struct source *source, struct descriptor *descriptor,
                              struct error *err)
{
    const struct source_version *version = &source->version;
    struct stat status;
    bool ok = fstat(descriptor->file, &status) == 0 || error_errno(err, errno);
    if (ok && (status.st_size != version->size || status.st_mtim.tv_sec != version->mtime.tv_sec ||
               status.st_mtim.tv_nsec != version->mtime.tv_nsec ||
               (descriptor->linked && status.st_nlink == 0)))
        ok = fail_stale(err);
    if (!ok)
        cache_forget(descriptor);
    cache_release(descriptor);
    return ok;
}

bool local_open(struct request *req, struct source *source)
{
    struct stat status;
    struct descriptor *descriptor = open_regular(source->uri, &status, &req->error);
    if (!descriptor)
        return false;
    char tag[LOCAL_TAG_SIZE];
    struct source_version version = source_version_of(&status, tag);
    if (!source_set_version(source, &version, &req->error)) {
        close_descriptor(descriptor);
        return false;
    }
    cache_release(get_descriptor(req, source, descriptor));
    return true;
}

static bool gather(int file, const struct piece *pieces, size_t count, struct error *err)
{
    uint8_t skipped[LARGEST_GAP];
    struct iovec parts[MOST_PARTS];
    for (size_t i = 0; i < count;) {
        int64_t start = pieces[i].range.start, end = start;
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
        if (!file_read_parts(file, start, parts, used, err))
            return false;
    }
    return true;
}

bool local_read(struct request *req, struct source *source, const struct piece *pieces,
                size_t count)
{
    struct descriptor *descriptor = get_descriptor(req, source, NULL);
    if (!descriptor)
        return false;
    bool ok = gather(descriptor->file, pieces, count, &req->error);
    return check_and_release(source, descriptor, &req->error) && ok;
}

bool local_copy(struct request *req, const struct region *from, int to, int64_t *done)
{
    struct descriptor *descriptor = get_descriptor(req, from->source, NULL);
    if (!descriptor)
        return false;
    bool ok = true;
    while (*done < from->length && (ok = request_check(req))) {
        size_t size = (size_t)min64(from->length - *done, COPY_STEP);
        ssize_t result =
            copy_file_range(descriptor->file, &(off_t){from->offset + *done}, to, NULL, size, 0);
        if (result <= 0)
            break;
        *done += result;
    }
    return check_and_release(from->source, descriptor, &req->error) && ok;
}
