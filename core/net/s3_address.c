#include "core/net/s3_address.h"

#include "core/base/text.h"
#include "core/net/s3.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* Stores that take a bucket's name only as part of the host's. */
static const char *const virtual_only[] = {".aliyuncs.com", ".myqcloud.com", ".volces.com",
                                           ".myhuaweicloud.com"};

bool uri_is_s3(const char *uri)
{
    return strncasecmp(uri, "s3://", 5) == 0;
}

bool s3_split(const char *uri, struct s3_uri *out, struct error *err)
{
    if (!uri_is_s3(uri))
        return error_set(err, EINVAL, "not an s3:// URI");
    const char *bucket = uri + 5;
    size_t length = 0;
    while (isalnum((uint8_t)bucket[length]) || (bucket[length] && strchr("._-", bucket[length])))
        length++;
    if (!isalnum((uint8_t)*bucket) || length >= sizeof out->bucket ||
        (bucket[length] && bucket[length] != '/'))
        return error_set(err, EINVAL, "no valid bucket name; the form is s3://bucket/key");
    memcpy(out->bucket, bucket, length);
    out->bucket[length] = '\0';
    out->key = bucket + length + (bucket[length] == '/');
    return true;
}

static bool load_endpoint(const json_t *profile, struct url *out, struct error *err)
{
    const char *endpoint = aws_endpoint(profile, "s3");
    if (!endpoint)
        return true;
    char *text = text_format(err, "%s%s", strstr(endpoint, "://") ? "" : "https://", endpoint);
    bool ok = text && url_parse(text_trim(text), out, err);
    free(text);
    if (!ok)
        return error_wrap(err, "the S3 endpoint");
    out->text[strcspn(out->text, "?")] = '\0';
    while (text_ends_with_nocase(out->text, "/"))
        out->text[strlen(out->text) - 1] = '\0';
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

struct s3_address *s3_address_load(struct error *err)
{
    struct s3_address *address = allocate(1, sizeof *address, err);
    json_t *profile = address ? aws_profile_load(NULL, err) : NULL;
    bool ok = profile && load_endpoint(profile, &address->endpoint, err) &&
              load_style(profile, address, err) && load_region(profile, address, err);
    json_decref(profile);
    if (ok)
        return address;
    /* A setting that cannot be read must not pass for a fault of the object. */
    err->code = err->code == ENOMEM ? ENOMEM : EINVAL;
    s3_address_free(address);
    return NULL;
}

void s3_address_free(struct s3_address *address)
{
    if (address)
        url_free(&address->endpoint);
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

bool s3_address_url(const struct s3_address *address, const struct s3_request *request,
                    const char *region, struct url *out, struct error *err)
{
    const char *endpoint = address->endpoint.text ? address->endpoint.text : "https://";
    const char *host = strstr(endpoint, "://") + 3;
    bool virtual = is_virtual(address, request->bucket);
    size_t length = strlen(request->bucket);
    /* People copy the endpoint from a console, which shows it with the bucket in front. */
    bool named = strncmp(host, request->bucket, length) == 0 && host[length] == '.' &&
                 address->style == S3_STYLE_AUTO;

    struct buffer text = {0};
    buffer_put(&text, endpoint, (size_t)(host - endpoint));
    if (virtual && !named)
        buffer_printf(&text, "%s.", request->bucket);
    if (*host)
        buffer_put_text(&text, host);
    else
        buffer_printf(&text, "s3.%s.%s", region, aws_domain(region));
    if (!virtual)
        buffer_printf(&text, "/%s", request->bucket);
    if (virtual || *request->key)
        buffer_put_text(&text, "/");
    text_put_encoded(&text, request->key, strlen(request->key), "/");
    if (request->query)
        buffer_printf(&text, "?%s", request->query);
    bool ok = buffer_check(&text, err) && url_parse(buffer_text(&text), out, err);
    buffer_free(&text);
    return ok;
}
