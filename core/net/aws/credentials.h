/* AWS credentials, and the forms in which providers give them. */
#pragma once

#include "core/net/http_request.h"

struct aws_credentials {
    char key[256], secret[256], token[16384];
    int64_t expiry; /* seconds since 1970; 0: never */
};

/* Credentials as text. A member that is missing is NULL; the last two may be. */
struct aws_credentials_text {
    const char *key, *secret, *token, *expiry;
};

/* After a failure, `out` holds nothing of use. Errors quote nothing of the input. */
bool aws_credentials_set(struct aws_credentials *out, const struct aws_credentials_text *text,
                         struct error *err);
bool aws_credentials_of_json(struct cursor text, struct aws_credentials *out, struct error *err);
bool aws_credentials_of_xml(struct cursor text, struct aws_credentials *out, struct error *err);

/* It points into its arguments. */
struct http_signer aws_signer(const struct aws_credentials *credentials, const char *service,
                              const char *region);
