/* One attempt to add a COMPACT snapshot: its manifests, its two lists, and the snapshot's file. */
#pragma once

#include "core/paimon/compact_task.h"

/* A task whose file has been written and checked. */
struct compact_change {
    struct compact_task task;
    const char *name;
    int64_t size;
};

/* Follows the view's snapshot with one in which each change's file replaces its inputs. If another
 * writer was first, that is EEXIST. After any failure but EUNSURE, nothing of it remains, even if
 * the failure is a cancellation. Once the snapshot's file has been sent, the outcome is found out
 * whatever becomes of the request. */
bool compact_publish(struct request *req, const struct compact_view *view,
                     const struct compact_change *changes, size_t count);
