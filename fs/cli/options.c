/* The command line: a command's own flags, the options that all share, and their help. */
#include "fs/cli/cli.h"

#include "core/base/numbers.h"
#include "core/base/request.h"
#include "core/base/text.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_FLAGS = 64, FIRST_LONG_ONLY = 256, HELP_COLUMN = 28 };

struct setting {
    struct flag flag;
    enum { SIZE, DURATION, TEXT, SWITCH } type;
    size_t offset; /* in struct call */
    int64_t least;
    const char *expected;
};

#define AT(member) offsetof(struct call, member)

static const struct setting settings[] = {
    {{"memory", 0, "SIZE", "the budget for all caches and buffers (512M)"},
     SIZE,
     AT(options.memory),
     MIB(1),
     "a size of at least 1M, such as 512M"},
    {{"cache-dir", 0, "DIR", "where to cache on disk ($XDG_CACHE_HOME/gopfs; empty: nowhere)"},
     TEXT,
     AT(options.cache_dir)},
    {{"disk-cache", 0, "SIZE", "how much remote payload to keep there (0)"},
     SIZE,
     AT(options.disk_cache),
     0,
     "a size, such as 20G"},
    {{"timeout", 0, "TIME", "the deadline of each request (30s)"},
     DURATION,
     AT(options.timeout),
     MILLISECONDS(1),
     "a time above 0, such as 30 or 500ms"},
    {{"scan-limit", 0, "SIZE", "the largest non-MP4 video to convert on first use (1G)"},
     SIZE,
     AT(options.scan_limit),
     0,
     "a size, such as 1G"},
    {{"log", 0, "FILE", "append the log to FILE"}, TEXT, AT(log)},
    {{"ca-file", 0, "FILE", "trust these certificates for HTTPS"}, TEXT, AT(options.ca_file)},
    {{"header-file", 0, "FILE", "send these HTTP headers, one a line"},
     TEXT,
     AT(options.header_file)},
    {{"no-sign-request", 0, NULL, "read S3 without credentials"},
     SWITCH,
     AT(options.no_sign_request)},
    {{"external-paths", 0, NULL, "follow a table to files outside its directory"},
     SWITCH,
     AT(options.external_paths)},
};

static const struct setting list_setting = {
    {"list", 0, "FILE", "in place of SOURCE: a file of paths or URLs, one a line"}, TEXT, AT(list)};
static const struct flag options_flag = {"options", 'o', "NAME=VALUE,...",
                                         "any of the options below, as in memory=1G,cache_dir=/x"};
static const struct flag help_flag = {"help", 'h', NULL, "show this help"};

/* Returns how many flags the command takes, in the order of its help. */
static size_t collect_flags(const struct command *command, const struct flag *flags[MOST_FLAGS])
{
    size_t count = 0;
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        flags[count++] = flag;
    if (command->reads) {
        flags[count++] = &options_flag;
        flags[count++] = &list_setting.flag;
    }
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        flags[count++] = &settings[i].flag;
    flags[count++] = &help_flag;
    return count;
}

void cli_help(const struct command *command)
{
    printf("Usage: gopfs %s %s\n\n%s.\n%s\nOptions:\n", command->name, command->usage,
           command->summary, command->details ? command->details : "");
    const struct flag *flags[MOST_FLAGS];
    size_t count = collect_flags(command, flags);
    for (size_t i = 0; i < count; i++) {
        const struct flag *flag = flags[i];
        int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
        width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
        if (width >= HELP_COLUMN) {
            putchar('\n');
            width = 0;
        }
        printf("%*s%s\n", HELP_COLUMN - width, "", flag->help);
    }
}

/* `-` and `_` are the same in a name. */
static bool is_named(const struct setting *setting, const char *text, size_t length)
{
    const char *name = setting->flag.name;
    for (size_t i = 0; i < length; i++)
        if (name[i] != (text[i] == '_' ? '-' : text[i]))
            return false;
    return !name[length];
}

static const struct setting *find_setting(const struct call *call, const char *text, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (is_named(&settings[i], text, length))
            return &settings[i];
    return call->command->reads && is_named(&list_setting, text, length) ? &list_setting : NULL;
}

static int apply_setting(struct call *call, const struct setting *setting, const char *value)
{
    const char *name = setting->flag.name;
    void *field = (char *)call + setting->offset;
    if (setting->type == SWITCH) {
        *(bool *)field = true;
        return value ? cli_usage(call, "%s takes no value", name) : EXIT_DONE;
    }
    if (!value)
        return cli_usage(call, "%s needs a value", name);
    if (setting->type == TEXT) {
        *(const char **)field = value;
        return EXIT_DONE;
    }
    bool valid = (setting->type == SIZE ? text_to_size : text_to_duration)(value, field);
    if (!valid || *(int64_t *)field < setting->least)
        return cli_usage(call, "%s must be %s, not '%s'", name, setting->expected, value);
    return EXIT_DONE;
}

/* Cuts the next option off `*rest`, in place. As in FUSE, a backslash protects a comma. */
static char *take_option(char **rest)
{
    char *option = *rest, *from = option, *to = option;
    for (; *from && *from != ','; from++) {
        if (*from == '\\' && (from[1] == ',' || from[1] == '\\'))
            from++;
        *to++ = *from;
    }
    *rest = *from ? from + 1 : from;
    *to = '\0';
    return option;
}

static void pass_to_fuse(struct buffer *options, const char *option)
{
    if (options->size)
        buffer_put_text(options, ",");
    for (; *option; option++)
        buffer_printf(options, "%s%c", strchr(",\\", *option) ? "\\" : "", *option);
}

static int apply_options(struct call *call, char *rest, bool *source_is_list)
{
    int status = EXIT_DONE;
    while (*rest && status == EXIT_DONE) {
        const char *option = take_option(&rest);
        size_t length = strcspn(option, "=");
        const struct setting *setting = find_setting(call, option, length);
        if (!*option)
            continue;
        if (setting == &list_setting && !option[length])
            *source_is_list = true;
        else if (setting)
            status = apply_setting(call, setting, option[length] ? option + length + 1 : NULL);
        else if (call->command->mounts)
            pass_to_fuse(&call->fuse_options, option);
        else
            status = cli_usage(call, "unknown option '%.*s'", (int)length, option);
    }
    return status;
}

static int apply_flag(struct call *call, const struct flag *flag, bool *source_is_list)
{
    const struct setting *setting = find_setting(call, flag->name, strlen(flag->name));
    if (setting)
        return apply_setting(call, setting, optarg);
    if (flag == &options_flag && optarg)
        return apply_options(call, optarg, source_is_list);
    call->help |= flag == &help_flag;
    call->given[call->given_count++] = (struct given_flag){flag, optarg ? optarg : ""};
    return EXIT_DONE;
}

static int refuse_flag(const struct call *call, int answer, const char *word)
{
    char letter[] = {'-', (char)optopt, '\0'};
    const char *name = optopt > 0 && optopt < FIRST_LONG_ONLY ? letter : word;
    const char *fault = answer == ':'               ? "needs a value"
                        : optopt >= FIRST_LONG_ONLY ? "takes no value"
                                                    : "is unknown";
    return cli_usage(call, "option %.*s %s", (int)strcspn(name, "="), name, fault);
}

static int parse_flags(struct call *call, int count, char **words, bool *source_is_list)
{
    const struct flag *flags[MOST_FLAGS], *by_answer[FIRST_LONG_ONLY + MOST_FLAGS] = {0};
    struct option table[MOST_FLAGS + 1] = {0};
    char letters[2 * MOST_FLAGS + 2] = ":", *end = letters + 1;
    size_t flag_count = collect_flags(call->command, flags);
    for (size_t i = 0; i < flag_count; i++) {
        const struct flag *flag = flags[i];
        table[i] = (struct option){flag->name, flag->value != NULL, NULL, FIRST_LONG_ONLY + (int)i};
        by_answer[table[i].val] = by_answer[(uint8_t)flag->letter] = flag;
        if (flag->letter)
            end = stpcpy(end, (char[]){flag->letter, flag->value ? ':' : '\0', '\0'});
    }
    int status = EXIT_DONE, answer;
    while (!status && (answer = getopt_long(count, words, letters, table, NULL)) >= 0)
        status = by_answer[answer] ? apply_flag(call, by_answer[answer], source_is_list)
                                   : refuse_flag(call, answer, words[optind - 1]);
    return status;
}

/* Lets --cache_dir stand for --cache-dir, as the option is spelled after -o. */
static void respell_settings(const struct call *call, int count, char **words)
{
    for (int i = 1; i < count && !text_is(words[i], "--"); i++) {
        if (strncmp(words[i], "--", 2) != 0)
            continue;
        size_t length = strcspn(words[i] + 2, "=");
        const struct setting *setting = find_setting(call, words[i] + 2, length);
        if (setting)
            memcpy(words[i] + 2, setting->flag.name, length);
    }
}

static int take_arguments(struct call *call, int count, char **words, bool source_is_list)
{
    const struct command *command = call->command;
    if (command->reads && !call->list) {
        *(source_is_list ? &call->list : &call->source) = *words++;
        count--;
    }
    if (text_is(call->source, "") || text_is(call->list, ""))
        return cli_usage(call, "the name of the source is empty");
    call->arguments = words;
    call->argument_count = count;
    if (count >= command->least && (command->most < 0 || count <= command->most))
        return EXIT_DONE;
    return cli_usage(call, "too %s arguments; expected %s", count < command->least ? "few" : "many",
                     command->usage);
}

int cli_parse(struct call *call, int count, char **words)
{
    struct error err;
    size_t most_given = 0;
    for (int i = 0; i < count; i++)
        most_given += strlen(words[i]);
    call->options = io_default_options();
    call->given = allocate(most_given, sizeof *call->given, &err);
    if (!call->given)
        return cli_fail(&err);
    bool source_is_list = false;
    respell_settings(call, count, words);
    int status = parse_flags(call, count, words, &source_is_list);
    if (status != EXIT_DONE || call->help)
        return status;
    if (!buffer_check(&call->fuse_options, &err))
        return cli_fail(&err);
    return take_arguments(call, count - optind, words + optind, source_is_list);
}
