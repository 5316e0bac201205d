#include "fs/cli/browse.h"

#include "core/base/request.h"
#include "fs/cli/daemon.h"
#include "fs/cli/mount_point.h"
#include "fs/fuse/session.h"

#include <signal.h>
#include <stdlib.h>

static void log_failure(void *daemon, const char *message)
{
    logger_error(((struct daemon *)daemon)->logger, "%s", message);
}

static int serve(struct call *call, const char *point, struct daemon *daemon)
{
    signal(SIGPIPE, SIG_IGN);
    daemon_tune_allocator(call->options.memory);
    struct mounting mounting = {.tree = browse_open(call, point),
                                .cache_limit = options_cache_limit(&call->options),
                                .point = point,
                                .options = buffer_text(&call->fuse_options),
                                .ready = daemon_ready,
                                .failed = log_failure,
                                .context = daemon};
    if (!mounting.tree)
        return EXIT_FAILED;
    struct error err;
    bool ok = session_run(&mounting, &err);
    gopfs_close(mounting.tree);
    if (ok)
        return EXIT_DONE;
    logger_error(daemon->is_ready ? daemon->logger : NULL, "%s", err.text);
    return EXIT_FAILED;
}

static int run(struct call *call)
{
    struct error err;
    if (!session_check_options(buffer_text(&call->fuse_options), &err)) {
        if (err.code == EINVAL)
            return cli_usage(call, "%s", err.text);
        return cli_fail(&err);
    }
    char *point = mount_point_resolve(call->arguments[0], call->source, &err);
    if (!point)
        return cli_fail(&err);
    struct daemon daemon = {&call->logger, .to_parent = -1};
    int status = EXIT_FAILED;
    bool serves = cli_flag(call, "foreground") != NULL;
    if (!serves)
        serves = daemon_fork(&daemon, &status);
    if (serves)
        status = serve(call, point, &daemon);
    free(point);
    return status;
}

const struct command mount_command = {
    .name = "mount",
    .usage = "SOURCE DIR [-f] [-o OPTION,...]",
    .summary = "Show a source as a tree of GOPs, clips, frames and JSON",
    .details = "Returns once the mount answers. End it with umount DIR or fusermount3 -u DIR.\n"
               "DIR/.gopfs/README.txt lists the names that it serves.\n"
               "-o also takes FUSE's options, such as allow_other and auto_unmount.\n",
    .flags =
        (const struct flag[]){{"foreground", 'f', NULL, "keep running, and log to stderr"}, {0}},
    .reads = true,
    .mounts = true,
    .least = 1,
    .most = 1,
    .run = run,
};
