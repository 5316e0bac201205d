/* What the commands that read a SOURCE share: inspect, keyframes and verify. */
#pragma once

#include "fs/lib/run.h"
#include "fs/tree/tree.h"

/* Exactly one is set. They last as long as the run. */
struct read_target {
    const char *source, *list;
};

/* From the members of those names. Both or neither is EUSAGE. */
bool read_command_target(const struct run *run, struct read_target *out, struct error *err);

/* The node's path in the tree, for an event. NULL for want of memory. */
json_t *read_command_path(const struct node *node);

/* Sends the event `failure`, for a part of the source after which the command goes on. `node` may
 * be NULL. If the request is cancelled, that is no part's fault, and this fails instead.
 * `failure` may be the request's own error. */
bool read_command_emit_failure(struct request *req, struct run *run, const struct node *node,
                               const struct error *failure);
