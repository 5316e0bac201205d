#include "core/net/http_user.h"

#include "core/base/numbers.h"
#include "core/base/text.h"
#include "core/net/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* These would change which bytes come. */
static const char *const reserved[] = {
    "Range",           "If-Match",          "If-Range",       "If-None-Match",
    "Accept-Encoding", "If-Modified-Since", "Content-Length", "Transfer-Encoding",
};

static bool is_header_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((uint8_t)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    return *name != '\0';
}

static bool add_line(struct http_user *user, char *line, bool *authorizes, struct error *err)
{
    char *value = line;
    const char *name = text_trim(strsep(&value, ":"));
    if (!value || !is_header_name(name) || !settings_fits_header(value))
        return error_set(err, EINVAL, "not a header of the form \"Name: value\"");
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcasecmp(name, reserved[i]) == 0)
            return error_set(err, EINVAL, "the header %s cannot be set", reserved[i]);
    if (strcasecmp(name, "Authorization") == 0)
        *authorizes = true;
    value = text_trim(value);
    /* "Name;" is how libcurl spells a header without a value. */
    buffer_printf(&user->headers, "%s%s%s%c", name, *value ? ": " : ";", value, 0);
    return true;
}

static bool add_file(struct request *req, struct http_user *user, const char *path,
                     bool *authorizes)
{
    char *text = settings_read(req, path);
    if (!text)
        return false;
    char *rest = text;
    for (int number = 1; rest; number++) {
        char *line = text_trim(strsep(&rest, "\n"));
        if (!*line || *line == '#')
            continue;
        if (!add_line(user, line, authorizes, &req->error)) {
            free(text);
            return error_wrap(&req->error, "%s: line %d", path, number);
        }
    }
    free(text);
    return true;
}

static bool add_token(struct http_user *user, const char *typed, struct error *err)
{
    char *copy = text_copy(typed, err);
    if (!copy)
        return false;
    const char *token = text_trim(copy);
    text_take(&token, "Bearer ");
    bool fits = settings_fits_header(token);
    if (fits)
        buffer_printf(&user->headers, "Authorization: Bearer %s%c", token, 0);
    else
        error_format(err, EINVAL, "GOPFS_BEARER_TOKEN holds a control character");
    free(copy);
    return fits;
}

bool http_user_load(struct request *req, struct http_user *user, const char *header_file)
{
    bool authorizes = false;
    if (header_file) {
        if (!add_file(req, user, header_file, &authorizes))
            return false;
    }
    const char *token = settings_variable("GOPFS_BEARER_TOKEN");
    if (token && !authorizes) {
        if (!add_token(user, token, &req->error))
            return false;
    }
    return buffer_check(&user->headers, &req->error);
}

void http_user_free(struct http_user *user)
{
    buffer_free(&user->headers);
    free(user->trusted_origin);
}

static char *origin_if_any(const char *uri)
{
    struct url url;
    struct error ignored;
    if (!url_parse(uri, &url, &ignored))
        return NULL;
    char *origin = url.origin;
    url.origin = NULL;
    url_free(&url);
    return origin;
}

void http_user_trust(struct http_user *user, const char *uri)
{
    mutex_lock(&user->lock);
    if (!user->trust_given)
        user->trusted_origin = origin_if_any(uri);
    user->trust_given = true;
    mutex_unlock(&user->lock);
}

static bool is_among(const char *hosts, const struct url *url)
{
    while (*hosts) {
        size_t size = strcspn(hosts, ", ");
        if (url_has_host(url, hosts, size))
            return true;
        hosts += size;
        hosts += strspn(hosts, ", ");
    }
    return false;
}

bool http_user_trusts(struct http_user *user, const struct url *url)
{
    const char *hosts = settings_variable("GOPFS_AUTH_HOSTS");
    if (hosts)
        return is_among(hosts, url);
    mutex_lock(&user->lock);
    bool trusted = text_is(user->trusted_origin, url->origin);
    mutex_unlock(&user->lock);
    return trusted;
}
