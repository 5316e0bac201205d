#include "core/net/s3_address.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#include <stdlib.h>

/* Stores that take a bucket's name only as part of the host's. */
static const char *const virtual_only[] = {".aliyuncs.com", ".myqcloud.com", ".volces.com",
                                           ".myhuaweicloud.com"};

static bool load_endpoint(const json_t *profile, struct url *out, struct error *err)
{
    const char *endpoint = aws_endpoint(profile, "s3");
    if (!endpoint)
        return true;
    if (!url_parse_endpoint(endpoint, out, err))
        return error_wrap(err, "the S3 endpoint");
    return true;
}

static bool load_style(const json_t *profile, struct s3_address *address, struct error *err)
{
    const char *style = aws_setting(profile, "GOPFS_S3_ADDRESSING_STYLE", "s3.addressing_style");
    if (text_is(style, "path"))
        address->style = S3_STYLE_PATH;
    else if (text_is(style, "virtual"))
        address->style = S3_STYLE_VIRTUAL;
    else if (style && !text_is(style, "auto"))
        return error_set(err, EINVAL, "the addressing style \"%s\" is not auto, path or virtual",
                         style);
    return true;
}

static bool load_region(const json_t *profile, struct s3_address *address, struct error *err)
{
    const char *region = aws_region(profile);
    if (!aws_is_region(region))
        return error_set(err, EINVAL, "\"%s\" is not the name of a region", region);
    memcpy(address->region, region, strlen(region) + 1);
    return true;
}

static bool load_settings(const json_t *profile, struct s3_address *address, struct error *err)
{
    if (!load_endpoint(profile, &address->endpoint, err))
        return false;
    if (!load_style(profile, address, err))
        return false;
    if (!aws_ca_bundle(profile, &address->ca_bundle, err))
        return false;
    address->fips = aws_uses_fips(profile);
    return load_region(profile, address, err);
}

static bool load_address(struct request *req, struct s3_address *address)
{
    json_t *profile = aws_profile_load(req, NULL);
    if (!profile)
        return false;
    bool ok = load_settings(profile, address, &req->error);
    json_decref(profile);
    return ok;
}

struct s3_address *s3_address_load(struct request *req)
{
    struct s3_address *address = allocate(1, sizeof *address, &req->error);
    if (!address)
        return NULL;
    if (load_address(req, address))
        return address;
    /* A setting that cannot be read must not pass for a fault of the object. */
    int code = req->error.code;
    if (code != ENOMEM && code != ECANCELED && code != ETIMEDOUT)
        req->error.code = EINVAL;
    s3_address_free(address);
    return NULL;
}

void s3_address_free(struct s3_address *address)
{
    if (!address)
        return;
    url_free(&address->endpoint);
    free(address->ca_bundle);
    free(address);
}

static bool is_virtual(const struct s3_address *address, const char *bucket)
{
    if (address->style != S3_STYLE_AUTO)
        return address->style == S3_STYLE_VIRTUAL;
    /* AWS's certificate covers one label, and old names may be no host names at all. */
    if (!address->endpoint.text)
        return !bucket[strspn(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-")];
    for (size_t i = 0; i < COUNT_OF(virtual_only); i++)
        if (url_has_host(&address->endpoint, virtual_only[i], strlen(virtual_only[i])))
            return true;
    return false;
}

static void put_url(const struct s3_address *address, const struct s3_resource *resource,
                    struct buffer *out)
{
    const char *endpoint = address->endpoint.text ? address->endpoint.text : "https://";
    const char *host = url_split(endpoint).host.text;
    bool virtual = is_virtual(address, resource->bucket);
    size_t length = strlen(resource->bucket);
    /* People copy the endpoint from a console, which shows it with the bucket in front. */
    bool named = strncmp(host, resource->bucket, length) == 0 && host[length] == '.' &&
                 address->style == S3_STYLE_AUTO;

    buffer_put(out, endpoint, (size_t)(host - endpoint));
    if (virtual && !named)
        buffer_printf(out, "%s.", resource->bucket);
    if (*host)
        buffer_put_text(out, host);
    else
        buffer_printf(out, "s3%s.%s.%s", address->fips ? "-fips" : "", resource->region,
                      aws_domain(resource->region));
    if (!virtual)
        buffer_printf(out, "/%s", resource->bucket);
    if (virtual || *resource->key)
        buffer_put_text(out, "/");
    text_put_encoded(out, resource->key, strlen(resource->key), "/");
    if (resource->query)
        buffer_printf(out, "?%s", resource->query);
}

static bool make_url(const struct s3_address *address, const struct s3_resource *resource,
                     struct url *out, struct error *err)
{
    struct buffer text = {0};
    put_url(address, resource, &text);
    bool ok = buffer_check(&text, err);
    if (ok)
        ok = url_parse(buffer_text(&text), out, err);
    buffer_free(&text);
    return ok;
}

static bool is_elsewhere(const struct s3_address *address, const struct s3_store *store)
{
    return !address->endpoint.text && store && store->name;
}

bool s3_address_reaches(const struct s3_address *address, const struct s3_store *store,
                        struct error *err)
{
    if (is_elsewhere(address, store) && !*store->host)
        return error_set(err, EINVAL, "set AWS_ENDPOINT_URL to the bucket's endpoint on %s",
                         store->name);
    return true;
}

bool s3_address_url(const struct s3_address *address, const struct s3_resource *resource,
                    struct url *out, struct error *err)
{
    if (!is_elsewhere(address, resource->store))
        return make_url(address, resource, out, err);
    struct s3_address own = *address;
    if (!url_parse_endpoint(resource->store->host, &own.endpoint, err))
        return false;
    bool ok = make_url(&own, resource, out, err);
    url_free(&own.endpoint);
    return ok;
}
