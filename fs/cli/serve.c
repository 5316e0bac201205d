#include "fs/cli/browse.h"

#include "fs/cli/daemon.h"
#include "fs/serve/web_server.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

struct served {
    struct call *call;
    struct listener listener;
};

static void log_failure(void *context, const char *message)
{
    struct served *served = context;
    logger_error(&served->call->logger, "%s", message);
}

static void suggest_tunnel(const struct listener *listener)
{
    char machine[256] = "";
    gethostname(machine, sizeof machine - 1);
    fprintf(stderr,
            "Open that in a browser; Ctrl-C ends the server. On another machine, first run:\n"
            "  ssh -N -L %d:%s:%d %s\n",
            listener->port, listener->host, listener->port, machine);
}

static bool print_url(void *context, const char *url, struct error *err)
{
    struct served *served = context;
    struct buffer line = {0};
    buffer_printf(&line, "%s\n", url);
    bool ok = buffer_check(&line, err);
    if (ok)
        ok = cli_write_now(&line, err);
    buffer_free(&line);
    if (!ok)
        return false;
    if (!served->listener.is_loopback)
        logger_warn(&served->call->logger, "other machines can connect, and nothing is encrypted");
    else if (isatty(STDOUT_FILENO) && isatty(STDERR_FILENO))
        suggest_tunnel(&served->listener);
    return true;
}

static int serve(struct served *served)
{
    signal(SIGPIPE, SIG_IGN);
    daemon_tune_allocator(served->call->options.memory);
    struct serving serving = {.tree = browse_open(served->call, NULL),
                              .listener = &served->listener,
                              .ready = print_url,
                              .failed = log_failure,
                              .context = served};
    if (!serving.tree)
        return EXIT_FAILED;
    struct error err;
    bool ok = web_server_run(&serving, &err);
    gopfs_close(serving.tree);
    return ok ? EXIT_DONE : cli_fail(&err);
}

static int run(struct call *call)
{
    struct served served = {call};
    const char *address = cli_flag(call, "listen");
    struct error err;
    if (!listener_open(&served.listener, address ? address : "127.0.0.1:0", &err))
        return err.code == EUSAGE ? cli_usage(call, "%s", err.text) : cli_fail(&err);
    int status = serve(&served);
    close(served.listener.socket);
    return status;
}

static const struct flag flags[] = {
    {"listen", 0, "HOST:PORT", "where to listen (default: a free port of 127.0.0.1)"},
    {0},
};

const struct command serve_command = {
    .name = "serve",
    .usage = "SOURCE [--listen HOST:PORT]",
    .summary = "Show the same tree over HTTP, to a browser, a player or any program",
    .details = "Prints its base URL, and runs until Ctrl-C. The URL holds a secret, without which\n"
               "nothing is served. From another machine, reach it through ssh -L.\n",
    .flags = flags,
    .reads = true,
    .run = run,
};
