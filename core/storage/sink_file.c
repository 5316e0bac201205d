#include "core/storage/sink_file.h"

#include "core/base/text.h"
#include "core/io/files.h"
#include "core/storage/file_source.h"
#include "core/storage/path.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct file_sink {
    struct sink sink;
    struct draft draft;
    char *path, *directory;
    bool force;
    char name[];
};

static bool fail_exists(struct error *err)
{
    return error_set(err, EEXIST, "the file exists (--force replaces it)");
}

static bool write_file(struct request *req, struct sink *sink, const void *data, size_t size)
{
    return file_write(sink->file, data, size, &req->error);
}

static bool replaces_file(const struct sink *sink, const struct source *source)
{
    const struct file_sink *file = (const struct file_sink *)sink;
    struct stat status;
    if (stat(file->path, &status) != 0)
        return false;
    return file_source_is(source, &status);
}

static void sync_directory(const char *path)
{
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return;
    fsync(directory);
    close(directory);
}

static bool commit_file(struct request *req, struct sink *sink)
{
    struct file_sink *file = (struct file_sink *)sink;
    if (fsync(sink->file) != 0 && errno != EINVAL && errno != ENOTSUP)
        return error_errno(&req->error, errno);
    if (!draft_publish(&file->draft, file->path, file->force, &req->error)) {
        if (req->error.code == EEXIST)
            return fail_exists(&req->error);
        return false;
    }
    /* The file is in place by now, so a directory that can't be synced is no failure. */
    sync_directory(file->directory);
    return true;
}

static void free_file(struct sink *sink)
{
    struct file_sink *file = (struct file_sink *)sink;
    draft_close(&file->draft);
    free(file->path);
    free(file->directory);
    free(file);
}

/* Makes the link's target the path. A link that leads nowhere stays as it is. */
static bool follow_link(struct file_sink *file, struct stat *status, struct error *err)
{
    char *target = realpath(file->path, NULL);
    if (!target)
        return true;
    free(file->path);
    file->path = target;
    if (stat(target, status) != 0)
        return error_errno(err, errno);
    return true;
}

/* A symbolic link keeps pointing at the file, and a file that is replaced keeps its permissions. */
static bool check_target(struct file_sink *file, mode_t *mode, struct error *err)
{
    struct stat status;
    if (lstat(file->path, &status) != 0) {
        if (errno == ENOENT && *text_base_name(file->path))
            return true;
        return error_errno(err, errno);
    }
    if (S_ISLNK(status.st_mode)) {
        if (!follow_link(file, &status, err))
            return false;
    }
    if (S_ISDIR(status.st_mode))
        return error_errno(err, EISDIR);
    if (!S_ISREG(status.st_mode))
        return error_set(err, EINVAL, "the name is taken by something that is not a regular file");
    if (!file->force)
        return fail_exists(err);
    *mode = status.st_mode & 0777;
    return true;
}

static bool open_draft(struct file_sink *file, struct error *err)
{
    file->path = path_of_uri(file->name, err);
    if (!file->path)
        return false;
    mode_t mode = 0;
    if (!check_target(file, &mode, err))
        return false;
    int length = (int)(text_base_name(file->path) - file->path);
    file->directory = text_format(err, "%.*s", length, file->path);
    if (!file->directory)
        return false;
    if (!draft_open(&file->draft, file->directory, mode ? mode : 0666, err))
        return false;
    if (mode)
        fchmod(file->draft.file, mode);
    file->sink.file = file->draft.file;
    return true;
}

static const struct sink_ops file_ops = {
    .write = write_file,
    .replaces = replaces_file,
    .commit = commit_file,
    .free = free_file,
};

struct sink *file_sink_new(struct request *req, struct io *io, const char *uri, bool force)
{
    (void)io;
    size_t size = strlen(uri) + 1;
    struct file_sink *file = allocate(1, sizeof *file + size, &req->error);
    if (!file)
        goto fail;
    memcpy(file->name, uri, size);
    file->sink = (struct sink){&file_ops, file->name, -1};
    file->draft.file = -1;
    file->force = force;
    if (open_draft(file, &req->error))
        return &file->sink;
    free_file(&file->sink);
fail:
    error_prefix(&req->error, "%s", uri);
    return NULL;
}

bool file_sink_remove(struct request *req, struct io *io, const char *uri)
{
    (void)io;
    char *path = path_of_uri(uri, &req->error);
    if (!path)
        return false;
    bool ok = unlink(path) == 0 || errno == ENOENT;
    if (!ok)
        error_from_errno(&req->error, errno);
    free(path);
    return ok;
}
