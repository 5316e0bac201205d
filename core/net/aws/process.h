/* Credentials from a profile's credential_process. Thread-safe. */
#pragma once

#include "core/base/request.h"
#include "core/net/aws/credentials.h"

/* Runs `command` in a shell. If the request ends first, so does the command, with all that it has
 * started. */
bool aws_from_process(struct request *req, const char *command, struct aws_credentials *out);
