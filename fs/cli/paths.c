#include "fs/cli/paths.h"

#include "core/base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_anchored(const char *path, struct error *err)
{
    char directory[PATH_MAX];
    const char *home = getenv("HOME");
    if (home && text_take(&path, "~/"))
        return text_format(err, "%s/%s", home, path);
    if (!*path || *path == '/' || !getcwd(directory, sizeof directory))
        return text_copy(path, err);
    return text_format(err, "%s/%s", directory, path);
}

static bool hides(const char *point, const char *source)
{
    char real[PATH_MAX];
    const char *rest = real;
    return source && realpath(source, real) && text_take(&rest, point) && (!*rest || *rest == '/');
}

char *path_of_mount_point(const char *path, const char *source, struct error *err)
{
    /* With drop_privileges, mount.fuse3 mounts by itself and hands the descriptor on. */
    const char *rest = path;
    int64_t descriptor;
    if (text_take(&rest, "/dev/fd/") && text_to_number(rest, &descriptor))
        return text_copy(path, err);

    char point[PATH_MAX];
    struct stat status;
    int code = !realpath(path, point) || stat(point, &status) != 0 ? errno
               : S_ISDIR(status.st_mode)                           ? 0
                                                                   : ENOTDIR;
    if (code == ENOENT)
        error_format(err, code, "the mount point does not exist (make it with mkdir)");
    else if (code == ENOTDIR)
        error_format(err, code, "the mount point is not a directory");
    else if (code == ENOTCONN)
        error_format(err, code, "a dead mount is in the way (remove it with fusermount3 -u)");
    else if (code)
        error_from_errno(err, code);
    else if (hides(point, source))
        error_format(err, EINVAL, "a mount here would hide its own source");
    else
        return text_copy(point, err);
    error_prefix(err, "%s", path);
    return NULL;
}
