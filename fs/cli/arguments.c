#include "fs/cli/arguments.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_FLAGS = 64, FIRST_LONG_ONLY = 256, HELP_COLUMN = 28 };

/* These two are options as well, but the program's own. */
static const struct flag log_flag = {"log", 0, "FILE", "append the log to FILE"};
static const struct flag list_flag = {"list", 0, "FILE",
                                      "in place of SOURCE: a file of paths or URLs, one a line"};
static const struct flag options_flag = {"options", 'o', "NAME=VALUE,...",
                                         "any of the options below, as in memory=1G,cache_dir=/x"};
static const struct flag help_flag = {"help", 'h', NULL, "show this help"};

/* Returns how many flags the command takes, in the order of its help. */
static size_t collect_flags(const struct command *command, struct flag flags[MOST_FLAGS])
{
    size_t count = 0;
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        flags[count++] = *flag;
    if (command->reads) {
        flags[count++] = options_flag;
        flags[count++] = list_flag;
    }
    for (const struct option_spec *spec = option_specs; spec->name; spec++)
        flags[count++] = (struct flag){spec->name, 0, spec->value, spec->help};
    flags[count++] = log_flag;
    flags[count++] = help_flag;
    assert(count <= MOST_FLAGS);
    return count;
}

void arguments_print_help(const struct command *command)
{
    printf("Usage: gopfs %s %s\n\n%s.\n%s\nOptions:\n", command->name, command->usage,
           command->summary, command->details ? command->details : "");
    struct flag flags[MOST_FLAGS];
    size_t count = collect_flags(command, flags);
    for (size_t i = 0; i < count; i++) {
        const struct flag *flag = &flags[i];
        char letter[] = {'-', flag->letter, ',', '\0'};
        int width = printf("  %3s ", flag->letter ? letter : "");
        width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
        if (width >= HELP_COLUMN) {
            putchar('\n');
            width = 0;
        }
        printf("%*s%s\n", HELP_COLUMN - width, "", flag->help);
    }
}

/* The name, as the help spells it, of the option that `text` starts with; or NULL. */
static const char *find_option(const struct call *call, const char *text)
{
    for (const struct option_spec *spec = option_specs; spec->name; spec++)
        if (option_is_named(text, spec->name))
            return spec->name;
    if (option_is_named(text, log_flag.name))
        return log_flag.name;
    return call->command->reads && option_is_named(text, list_flag.name) ? list_flag.name : NULL;
}

/* The library reads the option again. Checking it here makes a fault one of usage in any command.
 */
static int apply_shared_option(struct call *call, const char *name, const char *value)
{
    struct error err;
    char *text = text_format(&err, "%s%s%s", name, value ? "=" : "", value ? value : "");
    if (!text)
        return cli_fail(&err);
    call->option_texts[call->option_count++] = text;
    if (options_set(&call->options, text, &err))
        return EXIT_DONE;
    if (err.code == EUSAGE)
        return cli_usage(call, "%s", err.text);
    return cli_fail(&err);
}

static int apply_option(struct call *call, const char *name, const char *value)
{
    bool is_log = text_is(name, log_flag.name);
    if (!is_log && !text_is(name, list_flag.name))
        return apply_shared_option(call, name, value);
    if (!value)
        return cli_usage(call, "%s needs a value", name);
    if (is_log)
        call->log = value;
    else
        call->list = value;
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
        const char *name = find_option(call, option);
        if (!*option)
            continue;
        if (text_is(name, list_flag.name) && !option[length])
            *source_is_list = true;
        else if (name)
            status = apply_option(call, name, option[length] ? option + length + 1 : NULL);
        else if (call->command->mounts)
            pass_to_fuse(&call->fuse_options, option);
        else
            status = cli_usage(call, "unknown option '%.*s'", (int)length, option);
    }
    return status;
}

static int apply_flag(struct call *call, const struct flag *flag, bool *source_is_list)
{
    if (find_option(call, flag->name))
        return apply_option(call, flag->name, optarg);
    if (text_is(flag->name, options_flag.name) && optarg)
        return apply_options(call, optarg, source_is_list);
    call->help |= text_is(flag->name, help_flag.name);
    call->given[call->given_count++] = (struct given_flag){flag->name, optarg ? optarg : ""};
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
    struct flag flags[MOST_FLAGS];
    const struct flag *by_answer[FIRST_LONG_ONLY + MOST_FLAGS] = {0};
    struct option table[MOST_FLAGS + 1] = {0};
    char letters[2 * MOST_FLAGS + 2] = ":", *end = letters + 1;
    size_t flag_count = collect_flags(call->command, flags);
    for (size_t i = 0; i < flag_count; i++) {
        const struct flag *flag = &flags[i];
        table[i] = (struct option){flag->name, flag->value != NULL, NULL, FIRST_LONG_ONLY + (int)i};
        by_answer[table[i].val] = by_answer[(uint8_t)flag->letter] = flag;
        if (flag->letter)
            end = stpcpy(end, (char[]){flag->letter, flag->value ? ':' : '\0', '\0'});
    }
    for (;;) {
        int answer = getopt_long(count, words, letters, table, NULL);
        if (answer < 0)
            return EXIT_DONE;
        if (!by_answer[answer])
            return refuse_flag(call, answer, words[optind - 1]);
        int status = apply_flag(call, by_answer[answer], source_is_list);
        if (status != EXIT_DONE)
            return status;
    }
}

/* Lets --cache_dir stand for --cache-dir, as the option is spelled after -o. */
static void respell_options(const struct call *call, int count, char **words)
{
    for (int i = 1; i < count && !text_is(words[i], "--"); i++) {
        if (strncmp(words[i], "--", 2) != 0)
            continue;
        const char *name = find_option(call, words[i] + 2);
        if (name)
            memcpy(words[i] + 2, name, strcspn(words[i] + 2, "="));
    }
}

static int check_sources(const struct call *call)
{
    for (int i = 0; i < call->argument_count; i++) {
        if (!*call->arguments[i])
            return cli_usage(call, "the name of a source is empty");
    }
    return EXIT_DONE;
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
    if (command->reads_several && call->source && count >= 0)
        return check_sources(call);
    if (count >= command->least && (command->most < 0 || count <= command->most))
        return EXIT_DONE;
    return cli_usage(call, "too %s arguments; expected %s", count < command->least ? "few" : "many",
                     command->usage);
}

int arguments_parse(struct call *call, int count, char **words)
{
    struct error err;
    size_t most_given = 0;
    for (int i = 0; i < count; i++)
        most_given += strlen(words[i]);
    call->options = options_default();
    call->given = allocate(most_given, sizeof *call->given, &err);
    call->option_texts = allocate(most_given, sizeof *call->option_texts, &err);
    if (!call->given || !call->option_texts)
        return cli_fail(&err);
    bool source_is_list = false;
    respell_options(call, count, words);
    int status = parse_flags(call, count, words, &source_is_list);
    if (status != EXIT_DONE || call->help)
        return status;
    if (!buffer_check(&call->fuse_options, &err))
        return cli_fail(&err);
    return take_arguments(call, count - optind, words + optind, source_is_list);
}

void arguments_free(struct call *call)
{
    for (size_t i = 0; i < call->option_count; i++)
        free(call->option_texts[i]);
    free(call->option_texts);
    options_free(&call->options);
    free(call->given);
    buffer_free(&call->fuse_options);
}
