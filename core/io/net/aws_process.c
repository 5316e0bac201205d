/* Credentials from a profile's credential_process. */
#include "core/base/deadline.h"
#include "core/io/net/aws_credentials.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* In a group of its own, so that all of it can be ended. Its stderr is dropped: it may hold
 * secrets. */
static bool spawn(const char *command, int output, pid_t *child, struct error *err)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    char *arguments[] = {"sh", "-c", (char *)command, NULL};
    bool ready =
        !posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO) &&
        !posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) &&
        !posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0) &&
        !posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    int code =
        ready ? posix_spawn(child, "/bin/sh", &files, &attributes, arguments, environ) : ENOMEM;
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return code == 0 || error_errno(err, code);
}

static bool read_output(struct io *io, int input, struct buffer *out, struct error *err)
{
    while (io_check(io, err)) {
        if (poll(&(struct pollfd){input, POLLIN, 0}, 1, HTTP_POLL_MS) <= 0)
            continue;
        char block[4096];
        ssize_t size = read(input, block, sizeof block);
        if (size == 0)
            return buffer_check(out, err);
        if (size < 0 && errno != EINTR)
            return error_errno(err, errno);
        buffer_put(out, block, (size_t)max64(size, 0));
        if ((int64_t)out->size > MIB(1))
            return error_set(err, EACCES, "it printed more than 1 MiB");
    }
    return false;
}

/* Reaps the child, which is ended first unless all is `ok` and it exits in time. */
static bool finish(struct io *io, pid_t child, bool ok, struct error *err)
{
    int status = 0;
    while (ok && waitpid(child, &status, WNOHANG) == 0) {
        ok = io_check(io, err);
        clock_sleep(MILLISECONDS(1));
    }
    if (!ok) {
        kill(-child, SIGKILL);
        waitpid(child, NULL, 0);
        return false;
    }
    if (WIFSIGNALED(status))
        return error_set(err, EACCES, "it was ended by signal %d", WTERMSIG(status));
    return status == 0 || error_set(err, EACCES, "it exited with status %d", WEXITSTATUS(status));
}

bool aws_from_process(struct io *io, const char *command, struct aws_credentials *out,
                      struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, errno);
    pid_t child;
    struct buffer output = {0};
    bool ok = spawn(command, ends[1], &child, err);
    close(ends[1]);
    ok = ok && finish(io, child, read_output(io, ends[0], &output, err), err) &&
         aws_credentials_of_json(buffer_cursor(&output), out, err);
    close(ends[0]);
    buffer_free(&output);
    return ok;
}
