/* Credentials from a profile's credential_process. */
#include "core/base/request.h"
#include "core/net/aws/credentials.h"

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

static bool read_output(struct request *req, int input, struct buffer *out)
{
    while (request_poll(req, input, POLLIN)) {
        char block[4096];
        ssize_t size = read(input, block, sizeof block);
        if (size == 0)
            return buffer_check(out, &req->error);
        if (size < 0 && errno != EINTR)
            return error_errno(&req->error, errno);
        buffer_put(out, block, (size_t)max64(size, 0));
        if ((int64_t)out->size > MIB(1))
            return error_set(&req->error, EACCES, "it printed more than 1 MiB");
    }
    return false;
}

/* Reaps the child, which is ended first unless all is `ok` and it exits in time. */
static bool finish(struct request *req, pid_t child, bool ok)
{
    int status = 0;
    while (ok && waitpid(child, &status, WNOHANG) == 0) {
        ok = request_sleep(req, MILLISECONDS(1));
    }
    if (!ok) {
        kill(-child, SIGKILL);
        waitpid(child, NULL, 0);
        return false;
    }
    if (WIFSIGNALED(status))
        return error_set(&req->error, EACCES, "it was ended by signal %d", WTERMSIG(status));
    return status == 0 ||
           error_set(&req->error, EACCES, "it exited with status %d", WEXITSTATUS(status));
}

bool aws_from_process(struct request *req, struct io *io, const char *command,
                      struct aws_credentials *out)
{
    (void)io;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(&req->error, errno);
    pid_t child;
    struct buffer output = {0};
    bool ok = spawn(command, ends[1], &child, &req->error);
    close(ends[1]);
    ok = ok && finish(req, child, read_output(req, ends[0], &output)) &&
         aws_credentials_of_json(buffer_cursor(&output), out, &req->error);
    close(ends[0]);
    buffer_free(&output);
    return ok;
}
