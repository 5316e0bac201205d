/* Credentials of a role: from STS, from a container's agent, or from an instance's metadata.
 * Thread-safe. After a failure, `out` holds nothing of use. */
#pragma once

#include "core/base/json.h"
#include "core/io/io.h"
#include "core/net/aws/credentials.h"

struct aws_role {
    const char *arn;
    const char *session_name, *external_id; /* may be NULL */
    /* One of these proves who asks: */
    const char *token_file;
    const struct aws_credentials *source;
};

/* `profile` says where STS is. `role->source` may be `out`. */
bool aws_from_role(struct request *req, struct io *io, const json_t *profile,
                   const struct aws_role *role, struct aws_credentials *out);

/* Whether the environment names a container's agent. */
bool aws_in_container(void);
bool aws_from_container(struct request *req, struct io *io, struct aws_credentials *out);

bool aws_from_instance(struct request *req, struct io *io, const json_t *profile,
                       struct aws_credentials *out);
