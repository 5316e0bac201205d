/* Finds AWS credentials where the AWS CLI finds them, and in its order. Thread-safe. */
#pragma once

#include "core/io/io.h"
#include "core/net/aws/credentials.h"

/* Asks the first provider that is configured; nothing is cached. Errors are EACCES, ENOMEM,
 * ETIMEDOUT or ECANCELED. */
bool aws_credentials_find(struct request *req, struct io *io, struct aws_credentials *out);
