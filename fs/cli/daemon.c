#include "fs/cli/daemon.h"

#include "core/base/numbers.h"
#include "core/base/thread.h"
#include "fs/cli/cli.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static int await_child(pid_t child, int from_child)
{
    char ready;
    ssize_t got;
    do
        got = read(from_child, &ready, 1);
    while (got < 0 && errno == EINTR);
    close(from_child);
    if (got == 1)
        return EXIT_DONE;
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        logger_error(NULL, "mount: %s", strsignal(WTERMSIG(status)));
    return WIFEXITED(status) && WEXITSTATUS(status) ? WEXITSTATUS(status) : EXIT_FAILED;
}

/* These are read again later, when the working directory is another. */
static bool anchor_environment(struct error *err)
{
    static const char *const names[] = {
        "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE",
        "AWS_CA_BUNDLE",   "AWS_WEB_IDENTITY_TOKEN_FILE",
        "CURL_CA_BUNDLE",  "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        "SSL_CERT_FILE",   "TMPDIR",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (!value)
            continue;
        char *path = option_path(value, err);
        if (!path)
            return false;
        int status = setenv(names[i], path, 1);
        free(path);
        if (status != 0)
            return error_memory(err);
    }
    return true;
}

bool daemon_fork(struct daemon *daemon, int *status)
{
    struct error err;
    int ends[2];
    if (!anchor_environment(&err)) {
        *status = cli_fail(&err);
        return false;
    }
    pid_t child = -1;
    if (pipe2(ends, O_CLOEXEC) == 0)
        child = fork();
    if (child < 0) {
        error_from_errno(&err, errno);
        error_prefix(&err, "starting in the background");
        *status = cli_fail(&err);
        return false;
    }
    close(ends[child ? 1 : 0]);
    if (child)
        *status = await_child(child, ends[0]);
    else
        daemon->to_parent = ends[1];
    return child == 0;
}

/* The protocol of sd_notify(3): one datagram. */
static void tell_systemd(struct logger *logger)
{
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = name ? strlen(name) : 0;
    if (length == 0 || length > sizeof address.sun_path || !strchr("/@", *name))
        return;
    memcpy(address.sun_path, name, length);
    if (*name == '@')
        address.sun_path[0] = '\0';
    char message[64];
    int size = snprintf(message, sizeof message, "READY=1\nMAINPID=%d\n", getpid());
    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    socklen_t address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    ssize_t sent = -1;
    if (sender >= 0)
        sent = sendto(sender, message, (size_t)size, 0, (struct sockaddr *)&address, address_size);
    if (sent < 0) {
        struct error err;
        error_from_errno(&err, errno);
        error_prefix(&err, "NOTIFY_SOCKET %s", name);
        logger_warn(logger, err.text);
    }
    if (sender >= 0)
        close(sender);
}

static void detach(struct logger *logger)
{
    if (logger->target == LOG_TO_STDERR)
        logger_open_syslog(logger);
    setsid();
    (void)!chdir("/");
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (dup2(nothing, stream) < 0)
            close(stream);
    if (nothing >= 0)
        close(nothing);
}

void daemon_ready(struct daemon *daemon)
{
    daemon->is_ready = true;
    tell_systemd(daemon->logger);
    if (daemon->to_parent < 0)
        return;
    detach(daemon->logger);
    (void)!write(daemon->to_parent, "", 1);
    close(daemon->to_parent);
}

/* Each arena keeps what was freed in it, so few of them. A buffer that is mapped afresh costs a
 * fault for each page, so only large ones are. */
void daemon_tune_allocator(int64_t memory)
{
#ifdef M_ARENA_MAX
    int large = (int)clamp64(memory / 64, KIB(512), MIB(16));
    mallopt(M_ARENA_MAX, (int)clamp64(processor_count(), 2, 8));
    mallopt(M_MMAP_THRESHOLD, large);
    mallopt(M_TRIM_THRESHOLD, 2 * large);
#else
    (void)memory;
#endif
}
