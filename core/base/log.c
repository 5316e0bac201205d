#include "core/base/log.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#include <stdarg.h>
#include <stdio.h>

enum { LONGEST_WARNING = 2048 };

void log_warning(struct log *log, const char *format, ...)
{
    if (!log->target.warn)
        return;
    char text[LONGEST_WARNING];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    uint64_t hash = text_hash(text, 0);
    if (atomic_exchange(&log->warned[hash % COUNT_OF(log->warned)], hash) != hash)
        log->target.warn(log->target.context, text);
}

void log_error(struct log *log, const char *format, ...)
{
    if (!log->target.notice)
        return;
    char text[LONGEST_WARNING];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    log->target.notice(log->target.context, text);
}
