/* What pack, merge and rewrite share. Their events come before the output is committed, and the
 * report is made of them at once but printed only afterwards. So want of memory for the report
 * can't fail a command whose output exists. */
#pragma once

#include "fs/cli/events.h"

/* For the help of --codec. */
#define CODEC_NAMES "h264, hevc, av1 or vp9"

struct writing_report {
    const struct call *call;
    struct buffer lines; /* not printed yet */
};

/* A member for each of the command's own flags that is given, but for --json: its last value as it
 * was typed, or true. `-` in a name becomes `_`. NULL for want of memory. */
json_t *writing_members(const struct call *call);

/* Like events_run. `handle` gets a writing_report and adds to its lines, which are printed if the
 * command succeeds. */
int writing_run(struct call *call, json_t *members, event_handler *handle);

/* For a line of --json: the event's members of these names, which end with NULL, with their strings
 * made valid UTF-8. NULL for want of memory. */
json_t *writing_pick(const json_t *event, const char *const *keys);
