/* Warnings: what fails nothing, but should be known. They go to whoever uses the library.
 * Thread-safe. */
#pragma once

#include "core/base/error.h"

#include <stdatomic.h>
#include <stdint.h>

struct log_target {
    void (*warn)(void *context, const char *message); /* NULL: nobody listens */
    void *context;
    void (*notice)(void *context, const char *message); /* optional too */
};

/* All zeros is ready. Set the target before any other thread uses it. */
struct log {
    struct log_target target;
    _Atomic uint64_t warned[1024];
};

/* Leaves out a warning that it remembers having given. Hold no lock. */
void log_warning(struct log *log, const char *format, ...) PRINTF_LIKE(2);
/* Tells why a part of a command was left undone, where the rest goes on. */
void log_error(struct log *log, const char *format, ...) PRINTF_LIKE(2);
