#include "fs/cli/cli.h"

#include "core/base/request.h"
#include "fs/cli/daemon.h"
#include "fs/cli/paths.h"
#include "fs/fuse/session.h"

#include <signal.h>
#include <stdlib.h>

static int serve(struct call *call, const char *point, struct daemon *daemon)
{
    struct request *req = call->request;
    signal(SIGPIPE, SIG_IGN);
    daemon_tune_allocator(call->options.memory);
    cli_renew_deadline(call);
    struct tree *tree = tree_open(req, call->io, call->source, call->list, point);
    req->deadline = NO_DEADLINE;
    struct mounting mounting = {call->io,     tree,  point, buffer_text(&call->fuse_options),
                                daemon_ready, daemon};
    bool ok = tree && session_run(&mounting, &req->error);
    tree_free(tree);
    if (ok)
        return EXIT_DONE;
    if (!daemon->is_ready)
        return cli_fail(&req->error);
    log_error(daemon->log, "%s", req->error.text);
    return EXIT_FAILED;
}

static int run(struct call *call)
{
    struct error err;
    if (!session_check_options(buffer_text(&call->fuse_options), &err))
        return err.code == EINVAL ? cli_usage(call, "%s", err.text) : cli_fail(&err);
    char *point = path_of_mount_point(call->arguments[0], call->source, &err);
    if (!point)
        return cli_fail(&err);
    struct daemon daemon = {&call->io->log, .to_parent = -1};
    int status = EXIT_FAILED;
    if (cli_flag(call, "foreground") || daemon_fork(&daemon, &status))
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
