/* The order in which providers are asked, and the form of their answers. */
#include "core/net/aws/credentials.h"

#include "core/base/text.h"
#include "core/net/settings.h"

#include <stdlib.h>

enum { LONGEST_ROLE_CHAIN = 4 };

/* Secrets that come from files and from Kubernetes often end in a newline. */
static bool copy_trimmed(char *out, size_t size, const char *text)
{
    if (strlen(text) >= size)
        return false;
    memcpy(out, text, strlen(text) + 1);
    text = text_trim(out);
    memmove(out, text, strlen(text) + 1);
    return settings_fits_header(out);
}

bool aws_credentials_set(struct aws_credentials *out, const char *key, const char *secret,
                         const char *token, const char *expiry, struct error *err)
{
    if (!key || !*key || !secret || !*secret)
        return error_set(err, EACCES, "the %s is missing",
                         key && *key ? "secret access key" : "access key id");
    if (!copy_trimmed(out->key, sizeof out->key, key) ||
        !copy_trimmed(out->secret, sizeof out->secret, secret) ||
        !copy_trimmed(out->token, sizeof out->token, token ? token : ""))
        return error_set(err, EACCES, "a key or token is too long, or holds a control character");
    out->expiry = 0;
    return !expiry || aws_parse_time(expiry, &out->expiry) ||
           error_set(err, EACCES, "the expiration is not a time like 2030-01-31T12:00:00Z");
}

bool aws_credentials_of_json(struct cursor text, struct aws_credentials *out, struct error *err)
{
    json_t *json = json_read(text, err);
    if (!json)
        return false;
    const char *token = json_get_text(json, "SessionToken");
    bool ok = aws_credentials_set(
        out, json_get_text(json, "AccessKeyId"), json_get_text(json, "SecretAccessKey"),
        token ? token : json_get_text(json, "Token"), json_get_text(json, "Expiration"), err);
    json_decref(json);
    return ok;
}

static bool from_environment(struct aws_credentials *out, struct error *err)
{
    return aws_credentials_set(out, settings_variable("AWS_ACCESS_KEY_ID"),
                               settings_variable("AWS_SECRET_ACCESS_KEY"),
                               settings_variable("AWS_SESSION_TOKEN"), NULL, err) ||
           error_wrap(err, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

static bool has_own_keys(const json_t *profile)
{
    return json_get_text(profile, "aws_access_key_id") ||
           json_get_text(profile, "credential_process");
}

static bool from_own_keys(struct request *req, struct io *io, const json_t *profile,
                          struct aws_credentials *out)
{
    const char *key = json_get_text(profile, "aws_access_key_id");
    const char *command = json_get_text(profile, "credential_process");
    if (!key && command)
        return aws_from_process(req, io, command, out) ||
               error_wrap(&req->error, "credential_process");
    if (!key && (json_get_text(profile, "sso_session") || json_get_text(profile, "sso_start_url")))
        return error_set(&req->error, EACCES,
                         "the AWS profile uses SSO; use another with \"credential_process = aws "
                         "configure export-credentials --profile NAME\"");
    return aws_credentials_set(out, key, json_get_text(profile, "aws_secret_access_key"),
                               json_get_text(profile, "aws_session_token"), NULL, &req->error) ||
           error_wrap(&req->error, "the AWS profile");
}

static struct aws_role role_of(const json_t *profile)
{
    return (struct aws_role){.arn = json_get_text(profile, "role_arn"),
                             .session_name = json_get_text(profile, "role_session_name"),
                             .external_id = json_get_text(profile, "external_id"),
                             .token_file = json_get_text(profile, "web_identity_token_file")};
}

/* The credentials that the first role of a chain is assumed with. */
static bool from_credential_source(struct request *req, struct io *io, const json_t *profile,
                                   struct aws_credentials *out)
{
    const char *source = json_get_text(profile, "credential_source");
    if (text_is(source, "Environment"))
        return from_environment(out, &req->error);
    if (text_is(source, "EcsContainer"))
        return aws_from_container(req, io, out);
    if (text_is(source, "Ec2InstanceMetadata"))
        return aws_from_instance(req, io, profile, out);
    return error_set(&req->error, EACCES,
                     "role_arn needs source_profile, credential_source or web_identity_token_file");
}

/* Follows source_profile to a profile that needs no other, then assumes the roles on the way back.
 */
static bool from_role_chain(struct request *req, struct io *io, json_t *profile,
                            struct aws_credentials *out)
{
    json_t *chain[LONGEST_ROLE_CHAIN + 1] = {json_incref(profile)};
    int last = 0;
    bool ok = true, keys = false;
    for (const char *name; ok && !keys && (name = json_get_text(chain[last], "source_profile"));) {
        ok = last < LONGEST_ROLE_CHAIN
                 ? (chain[++last] = aws_profile_load(name, &req->error)) != NULL
                 : error_set(&req->error, EACCES, "source_profile leads in a circle, or too far");
        keys = ok && (has_own_keys(chain[last]) || !role_of(chain[last]).arn);
    }
    if (ok && keys)
        ok = from_own_keys(req, io, chain[last], out);
    else if (ok && !role_of(chain[last]).token_file)
        ok = from_credential_source(req, io, chain[last], out);
    for (int i = last - keys; ok && i >= 0; i--) {
        struct aws_role role = role_of(chain[i]);
        role.source = role.token_file ? NULL : out;
        ok = aws_from_role(req, io, profile, &role, out);
    }
    for (int i = 0; i <= last; i++)
        json_decref(chain[i]);
    return ok;
}

static bool from_profile_or_machine(struct request *req, struct io *io, json_t *profile,
                                    struct aws_credentials *out)
{
    struct aws_role role = {.arn = settings_variable("AWS_ROLE_ARN"),
                            .session_name = settings_variable("AWS_ROLE_SESSION_NAME"),
                            .token_file = settings_variable("AWS_WEB_IDENTITY_TOKEN_FILE")};
    if (role_of(profile).arn)
        return from_role_chain(req, io, profile, out);
    if (role.arn && role.token_file)
        return aws_from_role(req, io, profile, &role, out);
    if (has_own_keys(profile) || json_get_text(profile, "sso_session") ||
        json_get_text(profile, "sso_start_url"))
        return from_own_keys(req, io, profile, out);
    if (aws_in_container())
        return aws_from_container(req, io, out);
    return aws_from_instance(req, io, profile, out) ||
           error_wrap(&req->error,
                      "no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or "
                      "AWS_PROFILE, or use --no-sign-request for a public bucket");
}

bool aws_credentials_find(struct request *req, struct io *io, struct aws_credentials *out)
{
    if (settings_variable("AWS_ACCESS_KEY_ID"))
        return from_environment(out, &req->error);
    json_t *profile = aws_profile_load(NULL, &req->error);
    bool ok = profile && from_profile_or_machine(req, io, profile, out);
    json_decref(profile);
    if (ok && out->expiry && out->expiry <= time(NULL))
        ok = error_set(&req->error, EACCES, "the AWS credentials have expired");
    /* A provider's missing file must not pass for a missing object. */
    if (!ok && req->error.code != ENOMEM && req->error.code != ECANCELED &&
        req->error.code != ETIMEDOUT)
        req->error.code = EACCES;
    return ok;
}
