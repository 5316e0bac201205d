#include "core/storage/path.h"

#include "core/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

bool path_is_within(const char *path, const char *directory)
{
    return text_is(directory, "/") || (text_take(&path, directory) && (!*path || *path == '/'));
}

char *path_join(const char *directory, const char *name, struct error *err)
{
    return text_format(err, "%s%s%s", directory, text_ends_with_nocase(directory, "/") ? "" : "/",
                       name);
}

struct resolution {
    char done[PATH_MAX]; /* without a last slash, so the root is empty */
    char left[PATH_MAX];
    int links;
};

static void go_up(struct resolution *way)
{
    char *slash = strrchr(way->done, '/');
    if (slash)
        *slash = '\0';
}

/* If `done` has come to a symlink, puts its target before `*rest`. */
static bool follow_link(struct resolution *way, const char **rest, struct error *err)
{
    char target[PATH_MAX];
    ssize_t length = readlink(way->done, target, sizeof target);
    if (length < 0)
        return errno == EINVAL || error_errno(err, errno);
    if (++way->links > MOST_LINKS)
        return error_errno(err, ELOOP);
    size_t rest_size = strlen(*rest) + 1;
    if ((size_t)length + rest_size > sizeof way->left)
        return error_errno(err, ENAMETOOLONG);
    memmove(way->left + length, *rest, rest_size);
    memcpy(way->left, target, (size_t)length);
    *rest = way->left;
    if (way->left[0] == '/')
        way->done[0] = '\0';
    else
        go_up(way);
    return true;
}

static bool take_step(struct resolution *way, const char **rest, const char *hidden,
                      struct error *err)
{
    const char *name = *rest + strspn(*rest, "/");
    size_t length = strcspn(name, "/"), used = strlen(way->done);
    *rest = name + length;
    if (length <= 2 && strncmp(name, "..", length) == 0) {
        if (length == 2)
            go_up(way);
        return true;
    }
    if (used + length + 2 > sizeof way->done)
        return error_errno(err, ENAMETOOLONG);
    snprintf(way->done + used, length + 2, "/%s", name);
    if (text_is(way->done, hidden))
        return error_set(err, EDEADLK, "it leads into the mount itself");
    return follow_link(way, rest, err);
}

char *path_resolve(const char *directory, const char *path, const char *hidden, struct error *err)
{
    struct resolution way = {.links = 0};
    if (*path != '/' && !text_is(directory, "/"))
        snprintf(way.done, sizeof way.done, "%s", directory);
    while (*path)
        if (!take_step(&way, &path, hidden, err))
            return NULL;
    return text_copy(*way.done ? way.done : "/", err);
}
