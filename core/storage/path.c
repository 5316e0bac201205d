#include "core/storage/path.h"

#include "core/base/file_uri.h"
#include "core/base/text.h"
#include "core/io/files.h"

#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

bool path_is_within(const char *path, const char *directory)
{
    if (text_is(directory, "/"))
        return true;
    if (!text_take(&path, directory))
        return false;
    return !*path || *path == '/';
}

char *path_join(const char *directory, const char *name, struct error *err)
{
    return text_format(err, "%s%s%s", directory, text_ends_with_nocase(directory, "/") ? "" : "/",
                       name);
}

char *path_of_uri(const char *uri, struct error *err)
{
    char *path = file_uri_path(uri, err);
    if (!path)
        return NULL;
    char *absolute = path_absolute(path, err);
    free(path);
    return absolute;
}

struct path_walk {
    char done[PATH_MAX]; /* without a last slash, so the root is empty */
    char left[PATH_MAX];
    int links;
};

static void go_up(struct path_walk *walk)
{
    char *slash = strrchr(walk->done, '/');
    if (slash)
        *slash = '\0';
}

/* If `done` has come to a symlink, puts its target before `*rest`. */
static bool follow_link(struct path_walk *walk, const char **rest, struct error *err)
{
    char target[PATH_MAX];
    ssize_t length = readlink(walk->done, target, sizeof target);
    if (length < 0 && errno == EINVAL)
        return true;
    if (length < 0)
        return error_errno(err, errno);
    walk->links++;
    if (walk->links > MOST_LINKS)
        return error_errno(err, ELOOP);
    size_t rest_size = strlen(*rest) + 1;
    if ((size_t)length + rest_size > sizeof walk->left)
        return error_errno(err, ENAMETOOLONG);
    memmove(walk->left + length, *rest, rest_size);
    memcpy(walk->left, target, (size_t)length);
    *rest = walk->left;
    if (walk->left[0] == '/')
        walk->done[0] = '\0';
    else
        go_up(walk);
    return true;
}

static bool take_step(struct path_walk *walk, const char **rest, const char *hidden,
                      struct error *err)
{
    const char *name = *rest + strspn(*rest, "/");
    size_t length = strcspn(name, "/");
    size_t used = strlen(walk->done);
    *rest = name + length;
    if (length <= 2 && strncmp(name, "..", length) == 0) {
        if (length == 2)
            go_up(walk);
        return true;
    }
    if (used + length + 2 > sizeof walk->done)
        return error_errno(err, ENAMETOOLONG);
    snprintf(walk->done + used, length + 2, "/%s", name);
    if (text_is(walk->done, hidden))
        return error_set(err, EDEADLK, "it leads into the mount itself");
    return follow_link(walk, rest, err);
}

char *path_resolve(const char *directory, const char *path, const char *hidden, struct error *err)
{
    assert(*directory == '/');
    struct path_walk walk = {.links = 0};
    if (*path != '/' && !text_is(directory, "/"))
        snprintf(walk.done, sizeof walk.done, "%s", directory);
    while (*path)
        if (!take_step(&walk, &path, hidden, err))
            return NULL;
    return text_copy(*walk.done ? walk.done : "/", err);
}
