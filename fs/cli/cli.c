#include "fs/cli/cli.h"

#include "core/base/request.h"
#include "core/base/text.h"

#include <stdarg.h>
#include <stdio.h>

const char *cli_next_flag(const struct call *call, const char *name, size_t *at)
{
    while (*at < call->given_count) {
        const struct given_flag *given = &call->given[(*at)++];
        if (text_is(given->flag->name, name))
            return given->value;
    }
    return NULL;
}

const char *cli_flag(const struct call *call, const char *name)
{
    const char *last = NULL;
    size_t at = 0;
    for (const char *value; (value = cli_next_flag(call, name, &at));)
        last = value;
    return last;
}

int cli_usage(const struct call *call, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    const char *name = call->command->name;
    log_error(&(struct log){0}, "%s: %s (see gopfs %s --help)", name, text, name);
    return EXIT_USAGE;
}

int cli_fail(const struct error *err)
{
    log_error(&(struct log){0}, "%s", err->text);
    return EXIT_FAILED;
}

bool cli_write(const void *data, size_t size, struct error *err)
{
    if (size == 0 || fwrite(data, 1, size, stdout) == size)
        return true;
    return error_errno(err, errno) || error_wrap(err, "standard output");
}

bool cli_write_now(const struct buffer *text, struct error *err)
{
    return cli_write(text->data, text->size, err) &&
           (fflush(stdout) == 0 || error_errno(err, errno) || error_wrap(err, "standard output"));
}

void cli_renew_deadline(const struct call *call)
{
    request_renew(call->request, call->options.timeout);
}
