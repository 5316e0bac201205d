/* Preloaded, it makes a program signal itself at one step of writing. Steps are the moments before
 * and after each call that names a file, and count from 1.
 *   PAUSE_STEP    the step
 *   PAUSE_PATH    only paths that contain this count
 *   PAUSE_SIGNAL  the signal's number; for 0, a call that was carried out reports EIO instead */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long setting(const char *name)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : 0;
}

static bool step(const char *path)
{
    static atomic_long steps;
    const char *part = getenv("PAUSE_PATH");
    if ((part && !strstr(path, part)) || ++steps != setting("PAUSE_STEP"))
        return false;
    kill(getpid(), (int)setting("PAUSE_SIGNAL"));
    return setting("PAUSE_SIGNAL") == 0;
}

static int after(const char *path, long result)
{
    int code = errno;
    bool fails = step(path);
    errno = fails ? EIO : code;
    return fails ? -1 : (int)result;
}

int linkat(int from_directory, const char *from, int to_directory, const char *to, int flags)
{
    step(to);
    return after(to, syscall(SYS_linkat, from_directory, from, to_directory, to, flags));
}

int rename(const char *from, const char *to)
{
    step(to);
    return after(to, renameat(AT_FDCWD, from, AT_FDCWD, to));
}
