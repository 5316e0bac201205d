#include "core/base/text.h"
#include "fs/cli/events.h"

#include <inttypes.h>
#include <stdio.h>

struct tally {
    int64_t passed, failed;
};

static bool show_event(void *context, const char *name, const json_t *event, struct error *err)
{
    (void)err;
    struct tally *tally = context;
    if (text_is(name, "failure")) {
        tally->failed++;
        logger_error(NULL, "%s", json_get_text(event, "message"));
    } else if (text_is(name, "summary")) {
        tally->passed += json_get_number(event, "ok", 0);
    }
    return true;
}

static int run(struct call *call)
{
    json_t *members = json_object();
    json_put(&members, "decode", json_boolean(cli_flag(call, "decode")));
    struct tally tally = {0};
    int status = events_run(call, members, show_event, &tally);
    if (status != EXIT_DONE)
        return status;
    printf("%" PRId64 " ok, %" PRId64 " failed\n", tally.passed, tally.failed);
    return tally.failed ? EXIT_FAILED : EXIT_DONE;
}

static const struct flag flags[] = {
    {"decode", 0, NULL, "also compare each GOP file's pixels with the whole video's"},
    {0},
};

const struct command verify_command = {
    .name = "verify",
    .usage = "SOURCE... [--decode]",
    .summary = "Check every index, GOP and row against its video",
    .details =
        "It reads every GOP. Each video that fails gets a line on stderr, the others are\n"
        "still checked, and the exit status is 1. Of a blob file it checks every entry, and\n"
        "with --decode the videos that it holds.\n",
    .flags = flags,
    .reads = true,
    .reads_several = true,
    .run = run,
};
