#include "core/storage/sink.h"

#include "core/base/text.h"
#include "core/io/backing.h"
#include "core/io/files.h"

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
    struct stat status;
    char tag[LOCAL_TAG_SIZE];
    return !source->remote && stat(((const struct file_sink *)sink)->path, &status) == 0 &&
           text_is(source_version_of(&status, tag).tag, source->version.tag);
}

static bool commit_file(struct request *req, struct sink *sink)
{
    struct file_sink *file = (struct file_sink *)sink;
    if (fsync(sink->file) != 0 && errno != EINVAL && errno != ENOTSUP)
        return error_errno(&req->error, errno);
    if (!draft_publish(&file->draft, file->path, file->force, &req->error))
        return req->error.code == EEXIST && fail_exists(&req->error);
    /* The file is in place by now, so a directory that can't be synced is no failure. */
    int directory = open(file->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0) {
        fsync(directory);
        close(directory);
    }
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

/* A symbolic link keeps pointing at the file, and a file that is replaced keeps its permissions. */
static bool check_target(struct file_sink *file, mode_t *mode, struct error *err)
{
    struct stat status;
    if (lstat(file->path, &status) != 0)
        return (errno == ENOENT && *text_base_name(file->path)) || error_errno(err, errno);
    char *target = S_ISLNK(status.st_mode) ? realpath(file->path, NULL) : NULL;
    if (target) {
        free(file->path);
        file->path = target;
        if (stat(target, &status) != 0)
            return error_errno(err, errno);
    }
    if (S_ISDIR(status.st_mode))
        return error_errno(err, EISDIR);
    if (!S_ISREG(status.st_mode))
        return error_set(err, EINVAL, "the name is taken by something that is not a regular file");
    *mode = status.st_mode & 0777;
    return file->force || fail_exists(err);
}

static bool open_file(struct file_sink *file, const char *path, struct error *err)
{
    mode_t mode = 0;
    text_take(&path, "file://");
    file->path = path_absolute(path, err);
    if (!file->path || !check_target(file, &mode, err))
        return false;
    int length = (int)(text_base_name(file->path) - file->path);
    file->directory = text_format(err, "%.*s", length, file->path);
    if (!file->directory || !draft_open(&file->draft, file->directory, mode ? mode : 0666, err))
        return false;
    if (mode)
        fchmod(file->draft.file, mode);
    file->sink.file = file->draft.file;
    return true;
}

struct sink *sink_of_file(const char *path, bool force, struct error *err)
{
    static const struct sink_kind kind = {write_file, replaces_file, commit_file, free_file};
    size_t size = strlen(path) + 1;
    struct file_sink *file = allocate(1, sizeof *file + size, err);
    if (file) {
        *file = (struct file_sink){.sink = {&kind, file->name}, .draft.file = -1, .force = force};
        memcpy(file->name, path, size);
        if (open_file(file, path, err))
            return &file->sink;
        free_file(&file->sink);
    }
    error_prefix(err, "%s", path);
    return NULL;
}
