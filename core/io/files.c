#include "core/io/files.h"

#include "core/base/digest.h"
#include "core/base/text.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_absolute(const char *path, struct error *err)
{
    if (*path == '/')
        return text_copy(path, err);
    if (!*path) {
        error_from_errno(err, ENOENT);
        return NULL;
    }
    char *directory = getcwd(NULL, 0);
    if (!directory) {
        error_from_errno(err, errno);
        return NULL;
    }
    while (text_take(&path, "./"))
        path += strspn(path, "/");
    char *whole = text_format(err, "%s/%s", text_is(directory, "/") ? "" : directory, path);
    free(directory);
    return whole;
}

bool file_read_parts(int file, int64_t offset, struct iovec *parts, int count, struct error *err)
{
    for (size_t done = 0;;) {
        while (count && done >= parts->iov_len) {
            done -= parts->iov_len;
            parts++;
            count--;
        }
        if (!count)
            return true;
        *parts = (struct iovec){(uint8_t *)parts->iov_base + done, parts->iov_len - done};
        ssize_t result = preadv(file, parts, count, offset);
        if (result < 0 && errno != EINTR)
            return error_errno(err, errno);
        if (result == 0)
            return error_set(err, EIO, "the file ends early, at byte %lld", (long long)offset);
        done = (size_t)max64(result, 0);
        offset += (int64_t)done;
    }
}

bool file_read(int file, struct range range, void *out, struct error *err)
{
    assert(0 <= range.start && range.start <= range.end);
    struct iovec part = {out, (size_t)range_length(range)};
    return file_read_parts(file, range.start, &part, 1, err);
}

bool file_write(int file, const void *data, size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t result = write(file, (const uint8_t *)data + done, size - done);
        if (result == 0)
            return error_errno(err, ENOSPC);
        if (result < 0 && errno != EINTR)
            return error_errno(err, errno);
        done += (size_t)max64(result, 0);
    }
    return true;
}

static char *hidden_name(const char *directory, size_t length, struct error *err)
{
    return text_format(err, "%.*s/" DRAFT_PREFIX "%016llx", (int)length, directory,
                       (unsigned long long)random_bits());
}

/* Fails with errno, and forgets a name that was not made. */
static bool fail_to_name(struct draft *draft, struct error *err)
{
    error_from_errno(err, errno);
    free(draft->name);
    draft->name = NULL;
    return false;
}

bool draft_open(struct draft *draft, const char *directory, mode_t mode, struct error *err)
{
    *draft = (struct draft){.file = -1};
    /* An unnamed file gets its name by way of /proc. */
    if (access("/proc/self/fd", X_OK) == 0)
        draft->file = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (draft->file >= 0)
        return true;
    draft->name = hidden_name(directory, strlen(directory), err);
    if (!draft->name)
        return false;
    draft->file = open(draft->name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (draft->file < 0)
        return fail_to_name(draft, err);
    return true;
}

static bool link_unnamed(const struct draft *draft, const char *path)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", draft->file);
    return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

/* NFS lacks the first way, and FAT and many FUSE file systems lack the second as well. */
static bool rename_to_new(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (link(from, to) == 0) {
        unlink(from);
        return true;
    }
    struct stat status;
    if (lstat(to, &status) != 0)
        return rename(from, to) == 0;
    errno = EEXIST;
    return false;
}

static bool publish_named(struct draft *draft, const char *path, bool replace, struct error *err)
{
    bool renamed;
    if (replace)
        renamed = rename(draft->name, path) == 0;
    else
        renamed = rename_to_new(draft->name, path);
    if (!renamed)
        return error_errno(err, errno);
    free(draft->name);
    draft->name = NULL;
    return true;
}

bool draft_publish(struct draft *draft, const char *path, bool replace, struct error *err)
{
    assert(draft->file >= 0);
    if (draft->name)
        return publish_named(draft, path, replace, err);
    if (link_unnamed(draft, path))
        return true;
    if (errno != EEXIST || !replace)
        return error_errno(err, errno);
    /* Only a rename can replace a file. */
    assert(*path == '/');
    draft->name = hidden_name(path, (size_t)(text_base_name(path) - path - 1), err);
    if (!draft->name)
        return false;
    if (!link_unnamed(draft, draft->name))
        return fail_to_name(draft, err);
    return publish_named(draft, path, replace, err);
}

void draft_unlink(struct draft *draft)
{
    if (draft->name)
        unlink(draft->name);
    free(draft->name);
    draft->name = NULL;
}

int draft_take(struct draft *draft)
{
    draft_unlink(draft);
    int file = draft->file;
    draft->file = -1;
    return file;
}

void draft_close(struct draft *draft)
{
    int file = draft_take(draft);
    if (file >= 0)
        close(file);
}
