#include "fs/cli/browse.h"

#include "core/base/request.h"
#include "core/base/text.h"
#include "fs/cli/daemon.h"
#include "fs/cli/mount_point.h"
#include "fs/fuse/session.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct mounted {
    struct daemon *daemon;
    gopfs_tree *tree;
    const char *directory; /* as it was typed */
};

static void log_failure(void *context, const char *message)
{
    struct mounted *mounted = context;
    logger_error(mounted->daemon->logger, "%s", message);
}

/* As a shell takes it. */
static void put_quoted(struct buffer *out, const char *word)
{
    bool is_plain = true;
    for (const char *at = word; *at; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("/._-+,:@%", *at);
    const char *quote = is_plain ? "" : "'";
    buffer_put_text(out, quote);
    for (; *word; word++)
        text_put_escaped(out, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    buffer_put_text(out, quote);
}

static void print_welcome(const struct mounted *mounted)
{
    struct buffer text = {0};
    buffer_put_text(&text, "Mounted ");
    text_put_escaped(&text, gopfs_name(mounted->tree));
    buffer_put_text(&text, " on ");
    text_put_escaped(&text, mounted->directory);
    buffer_put_text(&text,
                    "\nFor frames, clips and a page that you can open there, try:\n  head -20 ");
    put_quoted(&text, mounted->directory);
    buffer_put_text(&text, text_ends_with_nocase(mounted->directory, "/") ? "" : "/");
    buffer_put_text(&text, ".gopfs/README.txt\n");
    struct error ignored;
    if (!text.failed)
        cli_write_now(&text, &ignored);
    buffer_free(&text);
}

static void on_ready(void *context)
{
    struct mounted *mounted = context;
    if (isatty(STDOUT_FILENO))
        print_welcome(mounted);
    daemon_ready(mounted->daemon);
}

static int serve(struct call *call, const char *point, struct daemon *daemon)
{
    signal(SIGPIPE, SIG_IGN);
    daemon_tune_allocator(call->options.memory);
    struct mounted mounted = {daemon, browse_open(call, point), call->arguments[0]};
    struct mounting mounting = {.tree = mounted.tree,
                                .cache_limit = options_cache_limit(&call->options),
                                .point = point,
                                .options = buffer_text(&call->fuse_options),
                                .ready = on_ready,
                                .failed = log_failure,
                                .context = &mounted};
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
    .details =
        "Returns once the mount answers. End it with umount DIR or fusermount3 -u DIR.\n"
        "DIR/.gopfs/README.txt has examples, and errors.jsonl beside it says why a read failed.\n"
        "-o also takes FUSE's options, such as allow_other and auto_unmount.\n",
    .flags =
        (const struct flag[]){{"foreground", 'f', NULL, "keep running, and log to stderr"}, {0}},
    .reads = true,
    .mounts = true,
    .least = 1,
    .most = 1,
    .run = run,
};
