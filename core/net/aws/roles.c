/* Credentials of a role: from STS, from a container's agent, or from an instance's metadata. */
#include "core/base/request.h"
#include "core/base/text.h"
#include "core/net/aws/credentials.h"
#include "core/net/settings.h"
#include "core/net/xml.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

enum { METADATA_TRIES = 3 };

/* Takes over `address`, which may be NULL after a failure. The caller frees `reply`. */
static bool ask(struct request *req, struct io *io, char *address, struct http_request request,
                struct http_reply *reply)
{
    struct url url = {0};
    request.url = &url;
    http_reply_free(reply);
    bool ok = address && url_parse(address, &url, &req->error) &&
              http_call(req, io->http, &request, reply);
    url_free(&url);
    free(address);
    return ok;
}

static void put_field(struct buffer *form, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(form, "&%s=", name);
    text_put_encoded(form, value, strlen(value), "");
}

static bool write_form(const struct aws_role *role, struct buffer *form, struct error *err)
{
    buffer_printf(form, "Action=AssumeRole%s&Version=2011-06-15",
                  role->token_file ? "WithWebIdentity" : "");
    put_field(form, "RoleArn", role->arn);
    put_field(form, "RoleSessionName", role->session_name ? role->session_name : "gopfs");
    if (role->token_file) {
        char *token = settings_read(role->token_file, err);
        if (!token)
            return false;
        put_field(form, "WebIdentityToken", text_trim(token));
        free(token);
    } else {
        put_field(form, "ExternalId", role->external_id);
    }
    return buffer_check(form, err);
}

static bool credentials_of_xml(struct cursor xml, struct aws_credentials *out, struct error *err)
{
    struct aws_credentials found;
    char expiry[64];
    xml_find(xml, "AccessKeyId", found.key, sizeof found.key);
    xml_find(xml, "SecretAccessKey", found.secret, sizeof found.secret);
    xml_find(xml, "SessionToken", found.token, sizeof found.token);
    xml_find(xml, "Expiration", expiry, sizeof expiry);
    return aws_credentials_set(out, found.key, found.secret, found.token, expiry, err);
}

static char *sts_address(const json_t *profile, const char *region, struct error *err)
{
    const char *endpoint = aws_endpoint(profile, "sts");
    if (endpoint)
        return text_format(err, "%s%s", strstr(endpoint, "://") ? "" : "https://", endpoint);
    return text_format(err, "https://sts.%s.%s/", region, aws_domain(region));
}

/* `role->source` may be `out`. */
bool aws_from_role(struct request *req, struct io *io, const json_t *profile,
                   const struct aws_role *role, struct aws_credentials *out)
{
    static const char *const headers[] = {"Content-Type: application/x-www-form-urlencoded", NULL};
    const char *region = aws_region(profile);
    struct http_request request = {.method = "POST", .audience = HTTP_AWS, .headers = headers};
    struct http_signer signer;
    if (role->source) {
        signer = aws_signer(role->source, "sts", region);
        request.signer = &signer;
    }
    struct buffer form = {0};
    struct http_reply reply = {0};
    bool ok = write_form(role, &form, &req->error);
    request.body = buffer_cursor(&form);
    ok = ok && ask(req, io, sts_address(profile, region, &req->error), request, &reply) &&
         credentials_of_xml(buffer_cursor(&reply.body), out, &req->error);
    http_reply_free(&reply);
    buffer_free(&form);
    return ok || error_wrap(&req->error, "cannot assume the role %s", role->arn);
}

bool aws_in_container(void)
{
    return settings_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") ||
           settings_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
}

/* Without TLS, the token and the credentials may only travel within the machine. */
static bool check_container_address(const char *address, struct error *err)
{
    static const char *const agents[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                         "[fd00:ec2::23]"};
    struct url url;
    if (!url_parse(address, &url, err))
        return false;
    char host[64];
    struct in_addr number;
    snprintf(host, sizeof host, "%.*s", (int)strcspn(url_authority(&url), ":"),
             url_authority(&url));
    bool safe = strncmp(url.origin, "https:", 6) == 0 ||
                (inet_pton(AF_INET, host, &number) == 1 && ntohl(number.s_addr) >> 24 == 127);
    for (size_t i = 0; i < COUNT_OF(agents); i++)
        safe |= url_has_host(&url, agents[i], strlen(agents[i]));
    url_free(&url);
    return safe || error_set(err, EACCES,
                             "AWS_CONTAINER_CREDENTIALS_FULL_URI must use https, or name this "
                             "machine or its container agent");
}

static char *container_address(struct error *err)
{
    const char *path = settings_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *full = settings_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (path)
        return text_format(err, "http://169.254.170.2/%s", path + (*path == '/'));
    return check_container_address(full ? full : "", err) ? text_copy(full, err) : NULL;
}

/* Takes over `value`, which may be NULL after a failure. */
static char *header_of(const char *name, char *value, struct error *err)
{
    char *line = value ? text_format(err, "%s: %s", name, text_trim(value)) : NULL;
    free(value);
    if (!line || settings_fits_header(line))
        return line;
    error_set(err, EACCES, "the token holds a control character");
    free(line);
    return NULL;
}

bool aws_from_container(struct request *req, struct io *io, struct aws_credentials *out)
{
    const char *file = settings_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *token = settings_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    char *line = NULL;
    if (file || token)
        line = header_of("Authorization",
                         file ? settings_read(file, &req->error) : text_copy(token, &req->error),
                         &req->error);
    const char *headers[] = {line, NULL};
    struct http_request request = {.audience = HTTP_METADATA, .headers = headers};
    struct http_reply reply = {0};
    bool ok = (line || !(file || token)) &&
              ask(req, io, container_address(&req->error), request, &reply) &&
              aws_credentials_of_json(buffer_cursor(&reply.body), out, &req->error);
    http_reply_free(&reply);
    free(line);
    return ok || error_wrap(&req->error, "the container's credentials");
}

/* Off EC2 nothing answers, so each step gets little time. */
static bool ask_instance(struct request *req, struct io *io, const char *endpoint,
                         const char *method, const char *path, const char *header,
                         struct http_reply *reply)
{
    const char *headers[] = {header, NULL};
    struct http_request request = {
        .method = method, .audience = HTTP_METADATA, .headers = headers, .tries = METADATA_TRIES};
    const char *slash = text_ends_with_nocase(endpoint, "/") ? "" : "/";
    int64_t outer = request_limit(req, SECONDS(1));
    bool ok = ask(req, io, text_format(&req->error, "%s%slatest/%s", endpoint, slash, path),
                  request, reply);
    req->deadline = outer;
    if (!ok && req->error.code == ETIMEDOUT)
        error_set(&req->error, EACCES, "no answer");
    return ok;
}

bool aws_from_instance(struct request *req, struct io *io, const json_t *profile,
                       struct aws_credentials *out)
{
    if (settings_flag("AWS_EC2_METADATA_DISABLED"))
        return error_set(&req->error, EACCES,
                         "AWS_EC2_METADATA_DISABLED rules out an instance role");
    const char *endpoint =
        aws_setting(profile, "AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint");
    if (!endpoint)
        endpoint = "http://169.254.169.254";

    struct http_reply reply = {0};
    struct buffer path = {0};
    char *session = NULL;
    bool ok;
    /* Version 1 of the service has no sessions, and in a container their reply may not arrive. */
    if (ask_instance(req, io, endpoint, "PUT", "api/token",
                     "X-aws-ec2-metadata-token-ttl-seconds: 60", &reply))
        ok = (session = header_of("X-aws-ec2-metadata-token",
                                  text_copy(buffer_text(&reply.body), &req->error), &req->error)) !=
             NULL;
    else
        ok = !settings_flag("AWS_EC2_METADATA_V1_DISABLED");
    buffer_put_text(&path, "meta-data/iam/security-credentials/");
    ok = ok && ask_instance(req, io, endpoint, NULL, buffer_text(&path), session, &reply);
    const char *role = buffer_text(&reply.body);
    text_put_encoded(&path, role, strcspn(role, "\r\n"), "+=,@");
    ok = ok && buffer_check(&path, &req->error) &&
         ask_instance(req, io, endpoint, NULL, buffer_text(&path), session, &reply) &&
         aws_credentials_of_json(buffer_cursor(&reply.body), out, &req->error);
    http_reply_free(&reply);
    buffer_free(&path);
    free(session);
    return ok || error_wrap(&req->error, "instance role");
}
