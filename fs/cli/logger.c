#include "fs/cli/logger.h"

#include "core/base/text.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_LINE = 2048 };

bool logger_open_file(struct logger *logger, const char *path, struct error *err)
{
    logger->file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0600);
    if (logger->file < 0) {
        error_from_errno(err, errno);
        return error_wrap(err, "%s", path);
    }
    logger->target = LOG_TO_FILE;
    return true;
}

void logger_open_syslog(struct logger *logger)
{
    openlog("gopfs", LOG_PID, LOG_DAEMON);
    logger->target = LOG_TO_SYSLOG;
}

void logger_close(struct logger *logger)
{
    if (logger->target == LOG_TO_FILE)
        close(logger->file);
    logger->target = LOG_TO_STDERR;
}

static void write_line(const struct logger *logger, int priority, const char *text)
{
    char escaped[LONGEST_LINE];
    text_escape(text, escaped, sizeof escaped);
    if (logger->target == LOG_TO_SYSLOG) {
        syslog(priority, "%s", escaped);
        return;
    }
    char stamp[32] = "";
    if (logger->target == LOG_TO_FILE) {
        time_t now = time(NULL);
        struct tm utc = {0};
        gmtime_r(&now, &utc);
        strftime(stamp, sizeof stamp, "%FT%TZ ", &utc);
    }
    char line[LONGEST_LINE + 64];
    int length = snprintf(line, sizeof line, "%sgopfs: %s%s\n", stamp,
                          priority == LOG_WARNING ? "warning: " : "", escaped);
    int file = logger->target == LOG_TO_FILE ? logger->file : STDERR_FILENO;
    /* There is nowhere to report a log that cannot be written. */
    (void)!write(file, line, (size_t)length);
}

void logger_error(const struct logger *logger, const char *format, ...)
{
    char text[LONGEST_LINE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    write_line(logger ? logger : &(struct logger){0}, LOG_ERR, text);
}

void logger_warn(void *logger, const char *message)
{
    write_line(logger, LOG_WARNING, message);
}
