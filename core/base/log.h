/* One line an event, to stderr, a file or syslog. Control characters in a line are escaped, so a
 * name cannot forge another line. Thread-safe, except for opening and closing. */
#pragma once

#include "core/base/error.h"

#include <stdatomic.h>
#include <stdint.h>

/* All zeros logs to stderr. */
struct log {
    enum { LOG_TO_STDERR, LOG_TO_FILE, LOG_TO_SYSLOG } target;
    int file;
    _Atomic uint64_t warned[1024];
};

bool log_open_file(struct log *log, const char *path, struct error *err);
void log_open_syslog(struct log *log);
void log_close(struct log *log);

void log_error(struct log *log, const char *format, ...) PRINTF_LIKE(2);
/* Leaves out a warning that it remembers having written. */
void log_warning(struct log *log, const char *format, ...) PRINTF_LIKE(2);
