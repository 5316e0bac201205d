/* What the functions of gopfs.h share: from the caller's request to ours, and back. */
#pragma once

#include "core/base/request.h"
#include "fs/lib/gopfs.h"

/* The request for one call. It has no deadline yet. */
struct request call_begin(gopfs_request *request);

/* These leave the error with the caller's request, in the terms of gopfs.h. */
void call_fail(gopfs_request *request, const struct error *err);
/* For a lookup, where a plain ENOENT is an answer. */
void call_fail_lookup(gopfs_request *request, const struct error *err);
