#include "core/net/url.h"

#include "core/base/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <strings.h>

/* Where the parts start: scheme://[login@]host[path][?query][#end] */
struct parts {
    const char *login, *host, *path, *query, *end;
};

bool uri_is_http(const char *uri)
{
    return strncasecmp(uri, "http://", 7) == 0 || strncasecmp(uri, "https://", 8) == 0;
}

static struct parts split(const char *typed)
{
    struct parts parts = {.login = strstr(typed, "://") + 3};
    parts.path = parts.login + strcspn(parts.login, "/?#");
    const char *at = memrchr(parts.login, '@', (size_t)(parts.path - parts.login));
    parts.host = at ? at + 1 : parts.login;
    parts.query = parts.path + strcspn(parts.path, "?#");
    parts.end = parts.query + strcspn(parts.query, "#");
    return parts;
}

static void put_span(struct buffer *out, const char *from, const char *to)
{
    buffer_put(out, from, (size_t)(to - from));
}

/* What is encoded already stays as it is, since a signature may cover it. */
static void put_path(struct buffer *out, const char *from, const char *to)
{
    for (; from < to; from++) {
        bool escape = *from == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2]);
        text_put_encoded(out, from, 1, escape ? "%" : "/:@!$&'()*+,;=");
    }
}

static char *origin_of(const char *text, struct error *err)
{
    char *host = NULL, *port = NULL, *origin = NULL;
    CURLU *parsed = curl_url();
    CURLUcode code = parsed ? curl_url_set(parsed, CURLUPART_URL, text, 0) : CURLUE_OUT_OF_MEMORY;
    if (!code)
        code = curl_url_get(parsed, CURLUPART_HOST, &host, 0);
    if (!code)
        code = curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
    if (code)
        error_set(err, code == CURLUE_OUT_OF_MEMORY ? ENOMEM : EINVAL, "not a valid URL: %s",
                  curl_url_strerror(code));
    else
        origin = text_format(err, "%.*s://%s:%s", (int)strcspn(text, ":"), text, host, port);
    for (char *at = origin; at && *at; at++)
        *at = (char)tolower((uint8_t)*at);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parsed);
    return origin;
}

bool url_parse(const char *typed, struct url *out, struct error *err)
{
    *out = (struct url){0};
    if (!uri_is_http(typed))
        return error_set(err, EINVAL, "not an http:// or https:// URL");
    struct parts parts = split(typed);
    if (parts.host == parts.path)
        return error_set(err, EINVAL, "not a valid URL: it names no host");

    struct buffer text = {0};
    put_span(&text, typed, parts.login);
    put_span(&text, parts.host, parts.path);
    put_path(&text, parts.path, parts.query);
    text_put_encoded(&text, parts.query, (size_t)(parts.end - parts.query),
                     "%/:@!$&'()*+,;=?[]{}|^`\\");
    bool ok =
        (out->text = buffer_take_text(&text, err)) && (out->origin = origin_of(out->text, err));
    if (ok && parts.host != parts.login) {
        out->login = text_format(err, "%.*s", (int)(parts.host - parts.login - 1), parts.login);
        if ((ok = out->login != NULL))
            text_decode(out->login);
    }
    if (!ok)
        url_free(out);
    return ok;
}

void url_free(struct url *url)
{
    free(url->text);
    free(url->origin);
    free(url->login);
    *url = (struct url){0};
}

char *url_public_name(const char *typed, struct error *err)
{
    struct parts parts = split(typed);
    return text_format(err, "%.*s%.*s", (int)(parts.login - typed), typed,
                       (int)(parts.query - parts.host), parts.host);
}

const char *url_authority(const struct url *url)
{
    return strstr(url->origin, "://") + 3;
}

bool url_has_host(const struct url *url, const char *name, size_t size)
{
    const char *host = url_authority(url);
    const size_t lengths[] = {(size_t)(strrchr(host, ':') - host), strlen(host)};
    for (size_t i = 0; size && i < 2; i++)
        if ((name[0] == '.' ? lengths[i] > size : lengths[i] == size) &&
            strncasecmp(host + lengths[i] - size, name, size) == 0)
            return true;
    return false;
}
