/* Runs a command of the library, and shows its warnings, failures and progress. */
#pragma once

#include "core/base/json.h"
#include "fs/cli/cli.h"

/* Gets every other event, one at a time, with the progress line erased. Its strings are bytes that
 * need not be UTF-8. A failure ends the command. */
typedef bool event_handler(void *context, const char *name, const json_t *event, struct error *err);

/* Takes over `members`, which may be NULL for want of memory; make names with json_bytes. It adds
 * `command`, `options` and `progress`, and for a command that reads `source` or `list`. Returns the
 * exit status, and has reported any failure.
 *
 * With several sources it runs the command for each, and an event's `path` starts with its source.
 * One that fails as a whole becomes an event `failure`, and the rest go on. */
int events_run(struct call *call, json_t *members, event_handler *handle, void *context);

/* For events that are too many to parse: those that start with `prefix`. `handle` gets the rest. */
struct event_shortcut {
    const char *prefix;
    bool (*handle)(void *context, const char *rest, struct error *err);
};
int events_run_with_shortcut(struct call *call, json_t *members, event_handler *handle,
                             const struct event_shortcut *shortcut, void *context);
