#include "core/base/log.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_LINE = 2048 };

bool log_open_file(struct log *log, const char *path, struct error *err)
{
    log->file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0600);
    if (log->file < 0)
        return error_errno(err, errno) || error_wrap(err, "%s", path);
    log->target = LOG_TO_FILE;
    return true;
}

void log_open_syslog(struct log *log)
{
    openlog("gopfs", LOG_PID, LOG_DAEMON);
    log->target = LOG_TO_SYSLOG;
}

void log_close(struct log *log)
{
    if (log->target == LOG_TO_FILE)
        close(log->file);
    log->target = LOG_TO_STDERR;
}

static void write_line(struct log *log, int priority, const char *text)
{
    char escaped[LONGEST_LINE], stamp[32] = "", line[LONGEST_LINE + 64];
    text_escape(text, escaped, sizeof escaped);
    if (log->target == LOG_TO_SYSLOG) {
        syslog(priority, "%s", escaped);
        return;
    }
    time_t now = time(NULL);
    struct tm utc;
    if (log->target == LOG_TO_FILE && gmtime_r(&now, &utc))
        strftime(stamp, sizeof stamp, "%FT%TZ ", &utc);
    int length = snprintf(line, sizeof line, "%sgopfs: %s%s\n", stamp,
                          priority == LOG_WARNING ? "warning: " : "", escaped);
    /* There is nowhere to report a log that cannot be written. */
    (void)!write(log->target == LOG_TO_FILE ? log->file : STDERR_FILENO, line, (size_t)length);
}

void log_error(struct log *log, const char *format, ...)
{
    char text[LONGEST_LINE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    write_line(log, LOG_ERR, text);
}

void log_warning(struct log *log, const char *format, ...)
{
    char text[LONGEST_LINE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    uint64_t hash = text_hash(text, 0);
    if (atomic_exchange(&log->warned[hash % COUNT_OF(log->warned)], hash) != hash)
        write_line(log, LOG_WARNING, text);
}
