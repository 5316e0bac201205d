#include "core/net/aws/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The wheel is built for glibc 2.28. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* Its stderr is dropped: it may hold secrets. */
static bool redirect_files(posix_spawn_file_actions_t *files, int output)
{
    if (posix_spawn_file_actions_adddup2(files, output, STDOUT_FILENO) != 0)
        return false;
    if (posix_spawn_file_actions_addopen(files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) != 0)
        return false;
    if (posix_spawn_file_actions_addopen(files, STDERR_FILENO, "/dev/null", O_WRONLY, 0) != 0)
        return false;
#if __GLIBC_PREREQ(2, 34)
    return posix_spawn_file_actions_addclosefrom_np(files, STDERR_FILENO + 1) == 0;
#else
    return true;
#endif
}

/* In a group of its own, so that all of it can be ended. */
static void set_attributes(posix_spawnattr_t *attributes)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                             POSIX_SPAWN_SETPGROUP);
}

static bool spawn(const char *command, int output, pid_t *child, struct error *err)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    set_attributes(&attributes);
    char *arguments[] = {"sh", "-c", (char *)command, NULL};
    int code = ENOMEM;
    if (redirect_files(&files, output))
        code = posix_spawn(child, "/bin/sh", &files, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    if (code != 0)
        return error_errno(err, code);
    return true;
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

/* Reaps the child, unless it fails. */
static bool wait_for_exit(struct request *req, pid_t child, int *status)
{
    int descriptor = (int)syscall(SYS_pidfd_open, child, 0);
    if (descriptor >= 0) {
        bool exited = request_poll(req, descriptor, POLLIN);
        close(descriptor);
        if (!exited)
            return false;
    }
    /* This sleeps only without a pidfd: before Linux 5.3, and in some sandboxes. */
    while (waitpid(child, status, WNOHANG) == 0)
        if (!request_sleep(req, MILLISECONDS(1)))
            return false;
    return true;
}

static bool collect_output(struct request *req, pid_t child, int input, struct buffer *out)
{
    int status = 0;
    if (!read_output(req, input, out))
        goto end_child;
    if (!wait_for_exit(req, child, &status))
        goto end_child;
    if (WIFSIGNALED(status))
        return error_set(&req->error, EACCES, "it was ended by signal %d", WTERMSIG(status));
    if (status != 0)
        return error_set(&req->error, EACCES, "it exited with status %d", WEXITSTATUS(status));
    return true;
end_child:
    kill(-child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return false;
}

static bool run_command(struct request *req, const char *command, struct buffer *out)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(&req->error, errno);
    pid_t child;
    bool ok = spawn(command, ends[1], &child, &req->error);
    close(ends[1]);
    if (ok)
        ok = collect_output(req, child, ends[0], out);
    close(ends[0]);
    return ok;
}

bool aws_from_process(struct request *req, const char *command, struct aws_credentials *out)
{
    struct buffer output = {0};
    bool ok = run_command(req, command, &output);
    if (ok)
        ok = aws_credentials_of_json(buffer_cursor(&output), out, &req->error);
    buffer_free(&output);
    return ok;
}
