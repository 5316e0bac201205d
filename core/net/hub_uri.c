#include "core/net/hub_uri.h"

#include "core/base/text.h"

#include <ctype.h>
#include <strings.h>

#define SCHEME "hf://"
#define FORM "hf://datasets/OWNER/NAME[@REVISION][/PATH]"

bool uri_is_hub(const char *uri)
{
    return strncasecmp(uri, SCHEME, strlen(SCHEME)) == 0;
}

/* Moves past an owner or a name. */
static bool take_name(const char **text)
{
    const char *at = *text;
    while (isalnum((uint8_t)*at) || *at == '-' || *at == '_' || (*at == '.' && at > *text))
        at++;
    bool found = at > *text;
    *text = at;
    return found;
}

static bool take_repository(const char **text)
{
    if (!take_name(text))
        return false;
    if (!text_take(text, "/"))
        return false;
    if (!take_name(text))
        return false;
    return !**text || **text == '@' || **text == '/';
}

/* A revision ends at a slash, except for the Hub's own references. */
static size_t revision_size(const char *text)
{
    const char *last = text;
    if (!text_take(&last, "refs/pr/"))
        text_take(&last, "refs/convert/");
    return (size_t)(last - text) + strcspn(last, "/");
}

static bool copy_name(char out[HUB_NAME_SIZE], const char *text, size_t size, struct error *err)
{
    if (size >= HUB_NAME_SIZE)
        return error_set(err, EINVAL, "a repository's or revision's name is longer than %d bytes",
                         HUB_NAME_SIZE - 1);
    memcpy(out, text, size);
    out[size] = '\0';
    return true;
}

/* In a URL these would lead out of the repository, and take the token along. */
static bool has_dot_name(const char *path)
{
    while (*path) {
        size_t size = strcspn(path, "/");
        if (size && size <= 2 && strncmp(path, "..", size) == 0)
            return true;
        path += size;
        path += strspn(path, "/");
    }
    return false;
}

bool hub_split(const char *uri, struct hub_uri *out, struct error *err)
{
    const char *rest = uri_is_hub(uri) ? uri + strlen(SCHEME) : "";
    if (!text_take(&rest, "datasets/"))
        return error_set(err, EINVAL, "of the Hub, only datasets can be read: " FORM);
    const char *repository = rest;
    if (!take_repository(&rest))
        return error_set(err, EINVAL, "no valid repository; the form is " FORM);
    *out = (struct hub_uri){.revision = "main"};
    if (!copy_name(out->repository, repository, (size_t)(rest - repository), err))
        return false;
    if (text_take(&rest, "@")) {
        size_t size = revision_size(rest);
        if (!copy_name(out->revision, rest, size, err))
            return false;
        text_decode(out->revision);
        rest += size;
    }
    if (!*out->revision || has_dot_name(out->revision))
        return error_set(err, EINVAL, "no valid revision; the form is " FORM);
    out->path = rest + strspn(rest, "/");
    if (has_dot_name(out->path))
        return error_set(err, EINVAL, "a path on the Hub holds no '.' or '..'");
    return true;
}

bool hub_is_commit(const char *text)
{
    size_t size = strspn(text, "0123456789abcdef");
    return !text[size] && (size == 40 || size == 64);
}

static bool names_file(const char *path)
{
    if (!take_repository(&path))
        return false;
    return text_take(&path, "/resolve/");
}

bool hub_is_file_url(const char *url)
{
    struct url_span path = url_split(url).path;
    const char *datasets = memmem(path.text, path.size, "/datasets/", strlen("/datasets/"));
    if (datasets && names_file(datasets + strlen("/datasets/")))
        return true;
    return path.size && names_file(path.text + 1);
}
