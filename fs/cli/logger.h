/* One line an event, to stderr, a file or syslog. Control characters in a line are escaped, so a
 * name cannot forge another line. Thread-safe, except for opening and closing. */
#pragma once

#include "core/base/error.h"

/* All zeros logs to stderr. */
struct logger {
    enum { LOG_TO_STDERR, LOG_TO_FILE, LOG_TO_SYSLOG } target;
    int file;
};

bool logger_open_file(struct logger *logger, const char *path, struct error *err);
void logger_open_syslog(struct logger *logger);
void logger_close(struct logger *logger);

/* A `logger` of NULL is stderr. */
void logger_error(const struct logger *logger, const char *format, ...) PRINTF_LIKE(2);
/* Takes a logger, and is a gopfs_warning_fn. */
void logger_warn(void *logger, const char *message);
