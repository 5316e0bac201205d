#include "core/net/aws/credentials.h"

#include "core/base/text.h"
#include "core/net/aws/profile.h"
#include "core/net/settings.h"
#include "core/net/xml.h"

/* Secrets that come from files and from Kubernetes often end in a newline. */
static bool copy_trimmed(char *out, size_t size, const char *text, struct error *err)
{
    if (strlen(text) < size) {
        memcpy(out, text, strlen(text) + 1);
        text = text_trim(out);
        memmove(out, text, strlen(text) + 1);
        if (settings_fits_header(out))
            return true;
    }
    return error_set(err, EACCES, "a key or token is too long, or holds a control character");
}

bool aws_credentials_set(struct aws_credentials *out, const struct aws_credentials_text *text,
                         struct error *err)
{
    if (!text->key || !*text->key)
        return error_set(err, EACCES, "the access key id is missing");
    if (!text->secret || !*text->secret)
        return error_set(err, EACCES, "the secret access key is missing");
    if (!copy_trimmed(out->key, sizeof out->key, text->key, err))
        return false;
    if (!copy_trimmed(out->secret, sizeof out->secret, text->secret, err))
        return false;
    if (!copy_trimmed(out->token, sizeof out->token, text->token ? text->token : "", err))
        return false;
    out->expiry = 0;
    if (text->expiry && !aws_parse_time(text->expiry, &out->expiry))
        return error_set(err, EACCES, "the expiration is not a time like 2030-01-31T12:00:00Z");
    return true;
}

bool aws_credentials_of_json(struct cursor text, struct aws_credentials *out, struct error *err)
{
    json_t *json = json_read(text, err);
    if (!json)
        return false;
    struct aws_credentials_text found = {
        .key = json_get_text(json, "AccessKeyId"),
        .secret = json_get_text(json, "SecretAccessKey"),
        .token = json_get_text(json, "SessionToken"),
        .expiry = json_get_text(json, "Expiration"),
    };
    if (!found.token)
        found.token = json_get_text(json, "Token");
    bool ok = aws_credentials_set(out, &found, err);
    json_decref(json);
    return ok;
}

bool aws_credentials_of_xml(struct cursor text, struct aws_credentials *out, struct error *err)
{
    struct aws_credentials raw;
    char expiry[64];
    xml_find(text, "AccessKeyId", raw.key, sizeof raw.key);
    xml_find(text, "SecretAccessKey", raw.secret, sizeof raw.secret);
    xml_find(text, "SessionToken", raw.token, sizeof raw.token);
    xml_find(text, "Expiration", expiry, sizeof expiry);
    struct aws_credentials_text found = {
        .key = raw.key, .secret = raw.secret, .token = raw.token, .expiry = expiry};
    return aws_credentials_set(out, &found, err);
}

struct http_signer aws_signer(const struct aws_credentials *credentials, const char *service,
                              const char *region)
{
    return (struct http_signer){
        .service = service,
        .region = region,
        .key = credentials->key,
        .secret = credentials->secret,
        .token = credentials->token,
    };
}
