#include "fs/cli/arguments.h"

#include "core/base/numbers.h"
#include "core/base/text.h"
#include "fs/cli/interrupt.h"

#include <fcntl.h>
#include <libavutil/log.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* In the order of the help. */
static const struct command *const commands[] = {
    &mount_command,   &serve_command,     &ls_command,      &cat_command,
    &inspect_command, &keyframes_command, &verify_command,  &pack_command,
    &merge_command,   &rewrite_command,   &compact_command,
};

static int show_commands(FILE *out)
{
    fputs("Usage: gopfs COMMAND [ARGUMENT]...\n\n"
          "Shows video where it lies as small files: GOPs, exact clips, frames and JSON.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-11s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nA SOURCE is a video, a .video pack, a .blob file, a directory, a Paimon table or a\n"
          "LeRobot dataset, given as a path, an http(s):// URL, or an s3:// or hf:// URI.\n"
          "See also gopfs COMMAND --help and gopfs --version.\n",
          out);
    return out == stdout ? EXIT_DONE : EXIT_USAGE;
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static int show_help(const char *name)
{
    const struct command *command = find_command(name);
    if (!command)
        return show_commands(stdout);
    arguments_print_help(command);
    return EXIT_DONE;
}

static int run_with_signals(struct call *call)
{
    if (call->command->reads)
        return call->command->run(call);
    interrupt_catch(call->request);
    int status = call->command->run(call);
    interrupt_end(status != EXIT_DONE);
    return status;
}

static bool open_log(struct call *call, struct error *err)
{
    if (!call->log)
        return true;
    char *path = option_path(call->log, err);
    if (!path)
        return false;
    bool ok = logger_open_file(&call->logger, path, err);
    free(path);
    return ok;
}

static int run_parsed(struct call *call)
{
    struct error err;
    if (!open_log(call, &err))
        return cli_fail(&err);
    int status = EXIT_FAILED;
    call->request = gopfs_request_new(NULL);
    if (call->request)
        status = run_with_signals(call);
    else
        logger_error(NULL, "out of memory");
    gopfs_request_free(call->request);
    logger_close(&call->logger);
    return status;
}

static int run_command(const struct command *command, int count, char **words)
{
    struct call call = {.command = command};
    int status = arguments_parse(&call, count, words);
    if (status == EXIT_DONE && call.help)
        arguments_print_help(command);
    else if (status == EXIT_DONE)
        status = run_parsed(&call);
    arguments_free(&call);
    return status;
}

/* mount.fuse3 runs `gopfs SOURCE DIR -o OPTIONS`. */
static bool is_from_fstab(int count, char **words)
{
    return count == 5 && words[1][0] != '-' && words[2][0] != '-' && text_is(words[3], "-o");
}

static int dispatch(int count, char **words)
{
    if (count < 2)
        return show_commands(stderr);
    const char *first = words[1];
    const struct command *command = find_command(first);
    if (command)
        return run_command(command, count - 1, words + 1);
    if (text_is(first, "--version") || text_is(first, "-V")) {
        printf("gopfs %s\n", gopfs_version());
        return EXIT_DONE;
    }
    if (text_is(first, "--help") || text_is(first, "-h") || text_is(first, "help"))
        return show_help(count > 2 ? words[2] : "");
    if (is_from_fstab(count, words))
        return run_command(&mount_command, count, words);
    /* What was typed may be a URL, with secrets in it. */
    logger_error(NULL, "%.*s: no such command (see gopfs --help)", (int)strcspn(first, ":?="),
                 first);
    return EXIT_USAGE;
}

/* A file that we open must not take the place of a stream that the caller closed. Writes to such a
 * stream still fail, as it is opened for reading. */
static void fill_closed_streams(void)
{
    int descriptor;
    do
        descriptor = open("/dev/null", O_RDONLY);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0)
        close(descriptor);
}

/* Each request to a server holds up to five descriptors, so the usual limit of 1,024 is too low for
 * a mount's 256 threads. */
static void raise_descriptor_limit(void)
{
    const rlim_t wanted = 8192;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    if (limit.rlim_cur >= wanted)
        return;
    limit.rlim_cur = limit.rlim_max < wanted ? limit.rlim_max : wanted;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int count, char **words)
{
    fill_closed_streams();
    /* A write past the limit of a file's size is then an error like any other. */
    signal(SIGXFSZ, SIG_IGN);
    av_log_set_level(AV_LOG_QUIET);
    setenv("SVT_LOG", "0", 0); /* SVT-AV1 has a log of its own */
    raise_descriptor_limit();
    int status = dispatch(count, words);
    int cause = ferror(stdout) ? EIO : 0;
    if (fflush(stdout) != 0)
        cause = errno;
    if (cause && status == EXIT_DONE) {
        struct error err;
        error_from_errno(&err, cause);
        error_prefix(&err, "standard output");
        return cli_fail(&err);
    }
    return status;
}
