/* The latest failures of a tree's calls, for `.gopfs/errors.jsonl`. Thread-safe. */
#pragma once

#include "fs/tree/node.h"

struct failures *failures_new(struct error *err);
/* Takes NULL too. */
void failures_free(struct failures *failures);

/* Notes that a call failed at `node`, or unless it is NULL at the path `below` from there. `code`
 * is the errno that the caller got. The same failure again only becomes the newest, so that a loop
 * of tries pushes out no other. When memory is short, it notes nothing. */
void failures_note(const struct node *node, const char *below, int code, const char *cause);

/* Appends a line for each, the newest last. */
bool failures_write(struct failures *failures, struct buffer *out, struct error *err);
