/* The <Message> of an error from S3, made fit for a log. */
#pragma once

#include "core/net/aws/credentials.h"

/* Appends its first line to the error, cut short and with control characters escaped. Stores echo
 * parts of a request, so a word is left out if it has a piece of `credentials`, or may be a
 * signature or an encoded secret. */
void s3_message_append(struct cursor body, const struct aws_credentials *credentials,
                       struct error *err);
