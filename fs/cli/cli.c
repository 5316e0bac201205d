#include "fs/cli/cli.h"

#include "core/base/request.h"
#include "core/base/text.h"

#include <stdarg.h>
#include <stdio.h>

const char *cli_next_flag(const struct call *call, const char *name, size_t *at)
{
    while (*at < call->given_count) {
        const struct given_flag *given = &call->given[(*at)++];
        if (text_is(given->name, name))
            return given->value;
    }
    return NULL;
}

const char *cli_flag(const struct call *call, const char *name)
{
    const char *last = NULL;
    size_t at = 0;
    for (const char *value = cli_next_flag(call, name, &at); value;
         value = cli_next_flag(call, name, &at))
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
    logger_error(NULL, "%s: %s (see gopfs %s --help)", name, text, name);
    return EXIT_USAGE;
}

int cli_fail(const struct error *err)
{
    logger_error(NULL, "%s", err->text);
    return EXIT_FAILED;
}

int cli_fail_request(const struct call *call, const gopfs_request *request)
{
    const struct gopfs_error *error = gopfs_error(request);
    if (error->kind == GOPFS_BAD_USAGE)
        return cli_usage(call, "%s", error->message);
    logger_error(NULL, "%s", error->message);
    return EXIT_FAILED;
}

static bool fail_output(struct error *err)
{
    error_from_errno(err, errno);
    return error_wrap(err, "standard output");
}

bool cli_write(const void *data, size_t size, struct error *err)
{
    if (size > 0 && fwrite(data, 1, size, stdout) != size)
        return fail_output(err);
    return true;
}

bool cli_write_now(const struct buffer *text, struct error *err)
{
    if (!cli_write(text->data, text->size, err))
        return false;
    if (fflush(stdout) != 0)
        return fail_output(err);
    return true;
}
