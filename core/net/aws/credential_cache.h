/* Holds the current AWS credentials, and renews them before they run out. Thread-safe: one caller
 * renews them while the rest go on, or wait if there are none to use. If that caller fails or is
 * cancelled, a waiter takes the renewal over, as does the child after a fork. */
#pragma once

#include "core/io/io.h"
#include "core/net/aws/credentials.h"

/* Nothing is read before the first use. */
struct credential_cache *credential_cache_new(struct io *io, struct error *err);
/* No call may be running. Takes NULL too. */
void credential_cache_free(struct credential_cache *cache);

/* After a failure, `out` holds nothing of use. */
bool credential_cache_get(struct request *req, struct credential_cache *cache,
                          struct aws_credentials *out);
/* Tells that a server has refused these, so that the next call looks for others. */
void credential_cache_reject(struct credential_cache *cache, const struct aws_credentials *refused);
