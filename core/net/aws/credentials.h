/* AWS credentials: found where the AWS CLI finds them, and renewed before they run out. */
#pragma once

#include "core/net/aws/profile.h"
#include "core/net/http.h"

struct aws_credentials {
    char key[256], secret[256], token[16384];
    int64_t expiry; /* seconds since 1970; 0: never */
};

/* Holds the current credentials. Thread-safe: one thread renews them while the rest go on. */
struct credential_cache *credential_cache_new(struct io *io, struct error *err);
/* Takes NULL too. */
void credential_cache_free(struct credential_cache *keeper);
bool credential_cache_get(struct request *req, struct credential_cache *keeper,
                          struct aws_credentials *out);
/* Tells that a server has refused these, so that the next call looks for others. */
void credential_cache_reject(struct credential_cache *keeper,
                             const struct aws_credentials *refused);

/* Asks each provider in turn. */
bool aws_credentials_find(struct request *req, struct io *io, struct aws_credentials *out);

/* `token` and `expiry` may be NULL. */
bool aws_credentials_set(struct aws_credentials *out, const char *key, const char *secret,
                         const char *token, const char *expiry, struct error *err);
bool aws_credentials_of_json(struct cursor text, struct aws_credentials *out, struct error *err);

static inline struct http_signer aws_signer(const struct aws_credentials *credentials,
                                            const char *service, const char *region)
{
    return (struct http_signer){service, region, credentials->key, credentials->secret,
                                credentials->token};
}

/* The providers. */
struct aws_role {
    const char *arn;
    const char *session_name, *external_id; /* may be NULL */
    /* One of these proves who asks: */
    const char *token_file;
    const struct aws_credentials *source;
};

bool aws_from_role(struct request *req, struct io *io, const json_t *profile,
                   const struct aws_role *role, struct aws_credentials *out);
bool aws_from_process(struct request *req, struct io *io, const char *command,
                      struct aws_credentials *out);
bool aws_in_container(void);
bool aws_from_container(struct request *req, struct io *io, struct aws_credentials *out);
bool aws_from_instance(struct request *req, struct io *io, const json_t *profile,
                       struct aws_credentials *out);
