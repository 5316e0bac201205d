/* The user's headers and bearer token, and which servers get them. */
#include "core/base/text.h"
#include "core/net/http_state.h"
#include "core/net/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* These would change which bytes come. */
static const char *const reserved[] = {
    "Range",           "If-Match",          "If-Range",       "If-None-Match",
    "Accept-Encoding", "If-Modified-Since", "Content-Length", "Transfer-Encoding",
};

static bool add_line(struct http *http, char *line, bool *authorizes, struct error *err)
{
    char *value = line;
    const char *name = text_trim(strsep(&value, ":"));
    bool valid = value && *name && settings_fits_header(value);
    for (const char *at = name; *at; at++)
        valid &= isalnum((uint8_t)*at) || strchr("!#$%&'*+-.^_`|~", *at);
    if (!valid)
        return error_set(err, EINVAL, "not a header of the form \"Name: value\"");
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcasecmp(name, reserved[i]) == 0)
            return error_set(err, EINVAL, "the header %s cannot be set", reserved[i]);
    *authorizes |= strcasecmp(name, "Authorization") == 0;
    value = text_trim(value);
    /* "Name;" is how libcurl spells a header without a value. */
    buffer_printf(&http->user_headers, "%s%s%s%c", name, *value ? ": " : ";", value, 0);
    return true;
}

static bool add_file(struct http *http, const char *path, bool *authorizes, struct error *err)
{
    char *text = settings_read(path, err), *rest = text, *line;
    bool ok = text != NULL;
    for (int number = 1; ok && (line = strsep(&rest, "\n")); number++) {
        line = text_trim(line);
        if (*line && *line != '#' && !add_line(http, line, authorizes, err))
            ok = error_wrap(err, "%s: line %d", path, number);
    }
    free(text);
    return ok;
}

static bool add_token(struct http *http, const char *variable, struct error *err)
{
    char *copy = text_copy(variable, err);
    if (!copy)
        return false;
    const char *token = text_trim(copy);
    text_take(&token, "Bearer ");
    bool ok = settings_fits_header(token) ||
              error_set(err, EINVAL, "GOPFS_BEARER_TOKEN holds a control character");
    buffer_printf(&http->user_headers, "Authorization: Bearer %s%c", token, 0);
    free(copy);
    return ok;
}

bool http_load_user_headers(struct http *http, struct error *err)
{
    const char *path = http->io->options.header_file;
    const char *token = settings_variable("GOPFS_BEARER_TOKEN");
    bool authorizes = false;
    return (!path || add_file(http, path, &authorizes, err)) &&
           (!token || authorizes || add_token(http, token, err)) &&
           buffer_check(&http->user_headers, err);
}

void http_trust(struct http *http, const char *uri)
{
    mutex_lock(&http->lock);
    struct url url;
    struct error ignored;
    if (!http->trust_given && url_parse(uri, &url, &ignored)) {
        http->trusted_origin = url.origin;
        url.origin = NULL;
        url_free(&url);
    }
    http->trust_given = true;
    mutex_unlock(&http->lock);
}

bool http_is_trusted(struct http *http, const struct url *url)
{
    const char *hosts = settings_variable("GOPFS_AUTH_HOSTS");
    if (hosts) {
        for (size_t size; *hosts; hosts += size + (hosts[size] != '\0')) {
            size = strcspn(hosts, ", ");
            if (url_has_host(url, hosts, size))
                return true;
        }
        return false;
    }
    mutex_lock(&http->lock);
    bool trusted = text_is(http->trusted_origin, url->origin);
    mutex_unlock(&http->lock);
    return trusted;
}
