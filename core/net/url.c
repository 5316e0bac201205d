#include "core/net/url.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#include <assert.h>
#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <strings.h>

bool uri_is_http(const char *uri)
{
    return strncasecmp(uri, "http://", 7) == 0 || strncasecmp(uri, "https://", 8) == 0;
}

static struct url_span take_span(const char **text, size_t size)
{
    struct url_span span = {*text, size};
    *text += size;
    return span;
}

static size_t scheme_size(const char *uri)
{
    size_t size = 0;
    while (isalnum((uint8_t)uri[size]) || (size && uri[size] && strchr("+-.", uri[size])))
        size++;
    return size && strncmp(uri + size, "://", 3) == 0 ? size + 3 : 0;
}

/* People leave an '@' in a password unescaped, so the last one counts. */
static size_t login_size(const char *authority)
{
    const char *at = memrchr(authority, '@', strcspn(authority, "/?#"));
    return at ? (size_t)(at + 1 - authority) : 0;
}

/* curl_url_get can't give the parts back as typed: it rewrites hosts and ports, and what it does
 * to spaces and escapes differs between its versions. */
struct url_parts url_split(const char *uri)
{
    bool http = uri_is_http(uri);
    struct url_parts parts;
    parts.scheme = take_span(&uri, scheme_size(uri));
    parts.login = take_span(&uri, http ? login_size(uri) : 0);
    parts.host = take_span(&uri, parts.scheme.size ? strcspn(uri, http ? "/?#" : "/") : 0);
    parts.path = take_span(&uri, strcspn(uri, http ? "?#" : ""));
    parts.query = take_span(&uri, strcspn(uri, "#"));
    return parts;
}

static void put_span(struct buffer *out, struct url_span span)
{
    buffer_put(out, span.text, span.size);
}

char *url_public_name(const char *typed, struct error *err)
{
    struct url_parts parts = url_split(typed);
    return text_format(err, "%.*s%.*s", (int)parts.scheme.size, parts.scheme.text,
                       (int)(parts.host.size + parts.path.size), parts.host.text);
}

/* What is encoded already stays as it is, since a signature may cover it. */
static void put_path(struct buffer *out, struct url_span path)
{
    for (const char *at = path.text; at < path.text + path.size; at++) {
        bool escape = *at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);
        text_put_encoded(out, at, 1, escape ? "%" : "/:@!$&'()*+,;=");
    }
}

static char *text_to_send(const struct url_parts *parts, struct error *err)
{
    struct buffer text = {0};
    put_span(&text, parts->scheme);
    put_span(&text, parts->host);
    put_path(&text, parts->path);
    text_put_encoded(&text, parts->query.text, parts->query.size, "%/:@!$&'()*+,;=?[]{}|^`\\");
    return buffer_take_text(&text, err);
}

/* The caller gives both to curl_free, also after a failure. */
static CURLUcode find_server(const char *text, char **host, char **port)
{
    CURLU *parsed = curl_url();
    if (!parsed)
        return CURLUE_OUT_OF_MEMORY;
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, text, 0);
    if (code == CURLUE_OK)
        code = curl_url_get(parsed, CURLUPART_HOST, host, 0);
    if (code == CURLUE_OK)
        code = curl_url_get(parsed, CURLUPART_PORT, port, CURLU_DEFAULT_PORT);
    curl_url_cleanup(parsed);
    return code;
}

static char *origin_of(const char *text, struct error *err)
{
    char *host = NULL, *port = NULL, *origin = NULL;
    CURLUcode code = find_server(text, &host, &port);
    if (code == CURLUE_OK)
        origin = text_format(err, "%.*s%s:%s", (int)scheme_size(text), text, host, port);
    else
        error_format(err, code == CURLUE_OUT_OF_MEMORY ? ENOMEM : EINVAL, "not a valid URL: %s",
                     curl_url_strerror(code));
    for (char *at = origin; at && *at; at++)
        *at = (char)tolower((uint8_t)*at);
    curl_free(host);
    curl_free(port);
    return origin;
}

static bool fill_url(const struct url_parts *parts, struct url *out, struct error *err)
{
    out->text = text_to_send(parts, err);
    if (!out->text)
        return false;
    out->origin = origin_of(out->text, err);
    if (!out->origin)
        return false;
    if (!parts->login.size)
        return true;
    out->login = text_format(err, "%.*s", (int)parts->login.size - 1, parts->login.text);
    if (!out->login)
        return false;
    text_decode(out->login);
    return true;
}

bool url_parse(const char *typed, struct url *out, struct error *err)
{
    *out = (struct url){0};
    if (!uri_is_http(typed))
        return error_set(err, EINVAL, "not an http:// or https:// URL");
    struct url_parts parts = url_split(typed);
    if (!parts.host.size)
        return error_set(err, EINVAL, "not a valid URL: it names no host");
    if (fill_url(&parts, out, err))
        return true;
    url_free(out);
    return false;
}

bool url_parse_endpoint(const char *typed, struct url *out, struct error *err)
{
    *out = (struct url){0};
    char *text = text_format(err, "%s%s", strstr(typed, "://") ? "" : "https://", typed);
    if (!text)
        return false;
    bool ok = url_parse(text_trim(text), out, err);
    free(text);
    if (!ok)
        return false;
    out->text[strcspn(out->text, "?")] = '\0';
    while (text_ends_with_nocase(out->text, "/"))
        out->text[strlen(out->text) - 1] = '\0';
    return true;
}

void url_free(struct url *url)
{
    free(url->text);
    free(url->origin);
    free(url->login);
    *url = (struct url){0};
}

const char *url_authority(const struct url *url)
{
    assert(url->origin);
    return url->origin + scheme_size(url->origin);
}

bool url_has_host(const struct url *url, const char *name, size_t size)
{
    if (size == 0)
        return false;
    const char *host = url_authority(url);
    const size_t lengths[] = {(size_t)(strrchr(host, ':') - host), strlen(host)};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        bool fits = name[0] == '.' ? lengths[i] > size : lengths[i] == size;
        if (fits && strncasecmp(host + lengths[i] - size, name, size) == 0)
            return true;
    }
    return false;
}
