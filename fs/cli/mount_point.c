#include "fs/cli/mount_point.h"

#include "core/base/file_uri.h"
#include "core/base/text.h"

#include <limits.h>
#include <mntent.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool hides(const char *point, const char *source)
{
    char real[PATH_MAX];
    struct error ignored;
    char *path = source ? file_uri_path(source, &ignored) : NULL;
    bool exists = path && realpath(path, real);
    free(path);
    if (!exists)
        return false;
    const char *rest = real;
    if (!text_take(&rest, point))
        return false;
    return !*rest || *rest == '/';
}

/* With drop_privileges, mount.fuse3 mounts by itself and hands the descriptor on. */
static bool names_descriptor(const char *path)
{
    int64_t descriptor;
    if (!text_take(&path, "/dev/fd/"))
        return false;
    return text_to_number(path, &descriptor);
}

/* By the kernel's table, since the mount itself may not answer. The last entry is on top. */
static bool shows_gopfs(const char *point)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return false;
    bool found = false;
    struct mntent entry;
    char line[8 * PATH_MAX];
    while (getmntent_r(table, &entry, line, sizeof line))
        if (text_is(entry.mnt_dir, point))
            found = text_is(entry.mnt_type, "fuse.gopfs");
    endmntent(table);
    return found;
}

/* Returns an errno, or 0. */
static int resolve_directory(const char *path, char point[PATH_MAX])
{
    struct stat status;
    if (!realpath(path, point))
        return errno;
    if (shows_gopfs(point))
        return EBUSY;
    if (stat(point, &status) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
}

char *mount_point_resolve(const char *path, const char *source, struct error *err)
{
    if (names_descriptor(path))
        return text_copy(path, err);

    char point[PATH_MAX];
    int code = resolve_directory(path, point);
    if (code == ENOENT)
        error_format(err, code, "the mount point does not exist (make it with mkdir)");
    else if (code == ENOTDIR)
        error_format(err, code, "the mount point is not a directory");
    else if (code == EBUSY)
        error_format(err, code,
                     "gopfs is already mounted here, or a dead mount is in the way (remove it with "
                     "fusermount3 -u)");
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
