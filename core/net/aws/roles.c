#include "core/net/aws/roles.h"

#include "core/base/text.h"
#include "core/net/aws/profile.h"
#include "core/net/http.h"
#include "core/net/settings.h"

#include <arpa/inet.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum { METADATA_TRIES = 3 };

/* Takes over `address`, which may be NULL after a failure. The caller frees `reply`. */
static bool ask(struct request *req, struct io *io, char *address, struct http_request request,
                struct http_reply *reply)
{
    http_reply_free(reply);
    if (!address)
        return false;
    struct url url;
    bool parsed = url_parse(address, &url, &req->error);
    free(address);
    if (!parsed)
        return false;
    request.url = &url;
    bool ok = http_call(req, io->http, &request, reply);
    url_free(&url);
    return ok;
}

static void put_field(struct buffer *form, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(form, "&%s=", name);
    text_put_encoded(form, value, strlen(value), "");
}

static bool write_form(struct request *req, const struct aws_role *role, struct buffer *form)
{
    buffer_printf(form, "Action=AssumeRole%s&Version=2011-06-15",
                  role->token_file ? "WithWebIdentity" : "");
    put_field(form, "RoleArn", role->arn);
    put_field(form, "RoleSessionName", role->session_name ? role->session_name : "gopfs");
    if (role->token_file) {
        char *token = settings_read(req, role->token_file);
        if (!token)
            return false;
        put_field(form, "WebIdentityToken", text_trim(token));
        free(token);
    } else {
        put_field(form, "ExternalId", role->external_id);
    }
    return buffer_check(form, &req->error);
}

static char *sts_address(const json_t *profile, const char *region, struct error *err)
{
    const char *endpoint = aws_endpoint(profile, "sts");
    if (endpoint)
        return text_format(err, "%s%s", strstr(endpoint, "://") ? "" : "https://", endpoint);
    /* GovCloud's usual endpoints are its FIPS ones. */
    bool fips = aws_uses_fips(profile) && strncmp(region, "us-gov-", 7) != 0;
    return text_format(err, "https://sts%s.%s.%s/", fips ? "-fips" : "", region,
                       aws_domain(region));
}

static bool ask_sts(struct request *req, struct io *io, const json_t *profile,
                    const struct aws_role *role, struct http_reply *reply)
{
    static const char *const headers[] = {"Content-Type: application/x-www-form-urlencoded", NULL};
    const char *region = aws_region(profile);
    struct http_request request = {.method = "POST", .audience = HTTP_AWS, .headers = headers};
    struct http_signer signer;
    if (role->source) {
        signer = aws_signer(role->source, "sts", region);
        request.signer = &signer;
    }
    char *ca_bundle;
    if (!aws_ca_bundle(profile, &ca_bundle, &req->error))
        return false;
    request.ca_bundle = ca_bundle;
    struct buffer form = {0};
    bool ok = write_form(req, role, &form);
    if (ok) {
        request.body = buffer_cursor(&form);
        ok = ask(req, io, sts_address(profile, region, &req->error), request, reply);
    }
    buffer_free(&form);
    free(ca_bundle);
    return ok;
}

bool aws_from_role(struct request *req, struct io *io, const json_t *profile,
                   const struct aws_role *role, struct aws_credentials *out)
{
    assert(role->arn && !role->token_file != !role->source);
    struct http_reply reply = {0};
    bool ok = ask_sts(req, io, profile, role, &reply);
    if (ok)
        ok = aws_credentials_of_xml(buffer_cursor(&reply.body), out, &req->error);
    http_reply_free(&reply);
    if (!ok)
        return error_wrap(&req->error, "cannot assume the role %s", role->arn);
    return true;
}

bool aws_in_container(void)
{
    return settings_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") ||
           settings_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
}

static bool is_on_this_machine(const struct url *url)
{
    static const char *const agents[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                         "[fd00:ec2::23]"};
    for (size_t i = 0; i < COUNT_OF(agents); i++)
        if (url_has_host(url, agents[i], strlen(agents[i])))
            return true;
    char host[64];
    snprintf(host, sizeof host, "%.*s", (int)strcspn(url_authority(url), ":"), url_authority(url));
    struct in_addr number;
    if (inet_pton(AF_INET, host, &number) != 1)
        return false;
    return ntohl(number.s_addr) >> 24 == 127;
}

/* Without TLS, the token and the credentials may only travel within the machine. */
static bool check_container_address(const char *address, struct error *err)
{
    struct url url;
    if (!url_parse(address, &url, err))
        return false;
    bool safe = strncmp(url.origin, "https:", 6) == 0 || is_on_this_machine(&url);
    url_free(&url);
    if (!safe)
        return error_set(err, EACCES,
                         "AWS_CONTAINER_CREDENTIALS_FULL_URI must use https, or name this "
                         "machine or its container agent");
    return true;
}

static char *container_address(struct error *err)
{
    const char *path = settings_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *full = settings_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (path)
        return text_format(err, "http://169.254.170.2/%s", path + (*path == '/'));
    if (!check_container_address(full ? full : "", err))
        return NULL;
    return text_copy(full, err);
}

/* Takes over `value`, which may be NULL after a failure. */
static char *header_of(const char *name, char *value, struct error *err)
{
    if (!value)
        return NULL;
    char *line = text_format(err, "%s: %s", name, text_trim(value));
    free(value);
    if (!line || settings_fits_header(line))
        return line;
    error_format(err, EACCES, "the token holds a control character");
    free(line);
    return NULL;
}

/* Leaves `*header` alone if no token is configured. */
static bool container_header(struct request *req, char **header)
{
    const char *file = settings_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *token = settings_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (file)
        *header = header_of("Authorization", settings_read(req, file), &req->error);
    else if (token)
        *header = header_of("Authorization", text_copy(token, &req->error), &req->error);
    else
        return true;
    return *header != NULL;
}

static bool ask_container(struct request *req, struct io *io, struct http_reply *reply)
{
    char *header = NULL;
    if (!container_header(req, &header))
        return false;
    const char *headers[] = {header, NULL};
    struct http_request request = {.audience = HTTP_METADATA, .headers = headers};
    bool ok = ask(req, io, container_address(&req->error), request, reply);
    free(header);
    return ok;
}

bool aws_from_container(struct request *req, struct io *io, struct aws_credentials *out)
{
    struct http_reply reply = {0};
    bool ok = ask_container(req, io, &reply);
    if (ok)
        ok = aws_credentials_of_json(buffer_cursor(&reply.body), out, &req->error);
    http_reply_free(&reply);
    if (!ok)
        return error_wrap(&req->error, "the container's credentials");
    return true;
}

/* A conversation with an instance's metadata service. */
struct aws_instance {
    struct io *io;
    const char *endpoint;
    char *session; /* a header, or NULL */
    struct buffer path;
    struct http_reply reply; /* the last */
};

/* Off EC2 nothing answers, so each step gets little time. */
static bool ask_instance(struct request *req, struct aws_instance *instance, const char *method,
                         const char *path, const char *header)
{
    const char *headers[] = {header, NULL};
    struct http_request request = {
        .method = method, .audience = HTTP_METADATA, .headers = headers, .tries = METADATA_TRIES};
    const char *slash = text_ends_with_nocase(instance->endpoint, "/") ? "" : "/";
    char *address = text_format(&req->error, "%s%slatest/%s", instance->endpoint, slash, path);
    int64_t outer = request_limit(req, SECONDS(1));
    bool ok = ask(req, instance->io, address, request, &instance->reply);
    req->deadline = outer;
    if (!ok && req->error.code == ETIMEDOUT)
        return error_set(&req->error, EACCES, "no answer");
    return ok;
}

/* Version 1 of the service has no sessions, and in a container their reply may not arrive. */
static bool open_session(struct request *req, struct aws_instance *instance)
{
    if (!ask_instance(req, instance, "PUT", "api/token",
                      "X-aws-ec2-metadata-token-ttl-seconds: 60"))
        return !settings_flag("AWS_EC2_METADATA_V1_DISABLED");
    char *token = text_copy(buffer_text(&instance->reply.body), &req->error);
    instance->session = header_of("X-aws-ec2-metadata-token", token, &req->error);
    return instance->session != NULL;
}

static bool get_from_instance(struct request *req, struct aws_instance *instance)
{
    if (!buffer_check(&instance->path, &req->error))
        return false;
    return ask_instance(req, instance, NULL, buffer_text(&instance->path), instance->session);
}

static bool read_instance_role(struct request *req, struct aws_instance *instance,
                               struct aws_credentials *out)
{
    if (!open_session(req, instance))
        return false;
    buffer_put_text(&instance->path, "meta-data/iam/security-credentials/");
    if (!get_from_instance(req, instance))
        return false;
    const char *role = buffer_text(&instance->reply.body);
    text_put_encoded(&instance->path, role, strcspn(role, "\r\n"), "+=,@");
    if (!get_from_instance(req, instance))
        return false;
    return aws_credentials_of_json(buffer_cursor(&instance->reply.body), out, &req->error);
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

    struct aws_instance instance = {.io = io, .endpoint = endpoint};
    bool ok = read_instance_role(req, &instance, out);
    http_reply_free(&instance.reply);
    buffer_free(&instance.path);
    free(instance.session);
    if (!ok)
        return error_wrap(&req->error, "instance role");
    return true;
}
