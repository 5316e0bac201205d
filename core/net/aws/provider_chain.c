#include "core/net/aws/provider_chain.h"

#include "core/base/text.h"
#include "core/net/aws/process.h"
#include "core/net/aws/profile.h"
#include "core/net/aws/roles.h"
#include "core/net/settings.h"

enum { LONGEST_ROLE_CHAIN = 4 };

static bool from_environment(struct aws_credentials *out, struct error *err)
{
    struct aws_credentials_text text = {
        .key = settings_variable("AWS_ACCESS_KEY_ID"),
        .secret = settings_variable("AWS_SECRET_ACCESS_KEY"),
        .token = settings_variable("AWS_SESSION_TOKEN"),
    };
    if (!aws_credentials_set(out, &text, err))
        return error_wrap(err, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    return true;
}

static bool has_own_keys(const json_t *profile)
{
    return json_get_text(profile, "aws_access_key_id") ||
           json_get_text(profile, "credential_process");
}

static bool uses_sso(const json_t *profile)
{
    return json_get_text(profile, "sso_session") || json_get_text(profile, "sso_start_url");
}

static bool from_own_keys(struct request *req, const json_t *profile, struct aws_credentials *out)
{
    struct aws_credentials_text text = {
        .key = json_get_text(profile, "aws_access_key_id"),
        .secret = json_get_text(profile, "aws_secret_access_key"),
        .token = json_get_text(profile, "aws_session_token"),
    };
    const char *command = json_get_text(profile, "credential_process");
    if (!text.key && command) {
        if (!aws_from_process(req, command, out))
            return error_wrap(&req->error, "credential_process");
        return true;
    }
    if (!text.key && uses_sso(profile))
        return error_set(&req->error, EACCES,
                         "the AWS profile uses SSO; use another with \"credential_process = aws "
                         "configure export-credentials --profile NAME\"");
    if (!aws_credentials_set(out, &text, &req->error))
        return error_wrap(&req->error, "the AWS profile");
    return true;
}

static struct aws_role role_of(const json_t *profile)
{
    return (struct aws_role){.arn = json_get_text(profile, "role_arn"),
                             .session_name = json_get_text(profile, "role_session_name"),
                             .external_id = json_get_text(profile, "external_id"),
                             .token_file = json_get_text(profile, "web_identity_token_file")};
}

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

/* Profiles, each of which is the source_profile of the one before. */
struct aws_role_chain {
    json_t *profiles[LONGEST_ROLE_CHAIN + 1];
    int count;
    bool ends_in_keys; /* the last gives keys, and no role */
};

static bool follow_source_profiles(struct request *req, struct aws_role_chain *chain)
{
    while (!chain->ends_in_keys) {
        const char *name = json_get_text(chain->profiles[chain->count - 1], "source_profile");
        if (!name)
            return true;
        if (chain->count > LONGEST_ROLE_CHAIN)
            return error_set(&req->error, EACCES, "source_profile leads in a circle, or too far");
        json_t *source = aws_profile_load(req, name);
        if (!source)
            return false;
        chain->profiles[chain->count++] = source;
        chain->ends_in_keys = has_own_keys(source) || !role_of(source).arn;
    }
    return true;
}

/* The credentials that the first role is assumed with, unless it has a token. */
static bool from_end_of_chain(struct request *req, struct io *io,
                              const struct aws_role_chain *chain, struct aws_credentials *out)
{
    const json_t *last = chain->profiles[chain->count - 1];
    if (chain->ends_in_keys)
        return from_own_keys(req, last, out);
    if (role_of(last).token_file)
        return true;
    return from_credential_source(req, io, last, out);
}

static bool assume_roles(struct request *req, struct io *io, const struct aws_role_chain *chain,
                         struct aws_credentials *out)
{
    if (!from_end_of_chain(req, io, chain, out))
        return false;
    int roles = chain->ends_in_keys ? chain->count - 1 : chain->count;
    for (int i = roles - 1; i >= 0; i--) {
        struct aws_role role = role_of(chain->profiles[i]);
        if (!role.token_file)
            role.source = out;
        if (!aws_from_role(req, io, chain->profiles[0], &role, out))
            return false;
    }
    return true;
}

static bool from_role_chain(struct request *req, struct io *io, json_t *profile,
                            struct aws_credentials *out)
{
    struct aws_role_chain chain = {.profiles = {profile}, .count = 1};
    bool ok = follow_source_profiles(req, &chain);
    if (ok)
        ok = assume_roles(req, io, &chain, out);
    for (int i = 1; i < chain.count; i++)
        json_decref(chain.profiles[i]);
    return ok;
}

static bool from_profile_or_machine(struct request *req, struct io *io, json_t *profile,
                                    struct aws_credentials *out)
{
    if (role_of(profile).arn)
        return from_role_chain(req, io, profile, out);
    struct aws_role role = {.arn = settings_variable("AWS_ROLE_ARN"),
                            .session_name = settings_variable("AWS_ROLE_SESSION_NAME"),
                            .token_file = settings_variable("AWS_WEB_IDENTITY_TOKEN_FILE")};
    if (role.arn && role.token_file)
        return aws_from_role(req, io, profile, &role, out);
    if (has_own_keys(profile) || uses_sso(profile))
        return from_own_keys(req, profile, out);
    if (aws_in_container())
        return aws_from_container(req, io, out);
    if (!aws_from_instance(req, io, profile, out))
        return error_wrap(&req->error,
                          "no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or "
                          "AWS_PROFILE, or use --no-sign-request for a public bucket");
    return true;
}

static bool find_unexpired(struct request *req, struct io *io, struct aws_credentials *out)
{
    json_t *profile = aws_profile_load(req, NULL);
    if (!profile)
        return false;
    bool ok = from_profile_or_machine(req, io, profile, out);
    json_decref(profile);
    if (ok && out->expiry && out->expiry <= time(NULL))
        return error_set(&req->error, EACCES, "the AWS credentials have expired");
    return ok;
}

bool aws_credentials_find(struct request *req, struct io *io, struct aws_credentials *out)
{
    if (settings_variable("AWS_ACCESS_KEY_ID"))
        return from_environment(out, &req->error);
    if (find_unexpired(req, io, out))
        return true;
    /* A provider's missing file must not pass for a missing object. */
    int code = req->error.code;
    if (code != ENOMEM && code != ECANCELED && code != ETIMEDOUT)
        req->error.code = EACCES;
    return false;
}
