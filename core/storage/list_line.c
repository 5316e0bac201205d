#include "core/storage/list_line.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* With the no-break space, zero-width space, byte order mark and DOS's end of file. */
static const char *const blanks[] = {" ", "\t", "\f", "\v", "\u00a0", "\u200b", "\ufeff", "\x1a"};

static const struct quotes {
    const char *open, *close;
} quotes[] = {{"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};

static char *trim(char *text)
{
    for (size_t i = 0; i < COUNT_OF(blanks);) {
        size_t size = strlen(blanks[i]);
        if (strncmp(text, blanks[i], size) == 0)
            text += size;
        else if (text_ends_with_nocase(text, blanks[i]))
            text[strlen(text) - size] = '\0';
        else
            size = 0;
        i = size ? 0 : i + 1;
    }
    return text;
}

static bool is_after_value(const char *text)
{
    text += strspn(text, " \t,;");
    return !*text || *text == '#';
}

/* A doubled quote stands for one, as in CSV. A quote that never closes is part of the name. */
static char *unquote(char *text, const struct quotes *pair)
{
    char *start = text + strlen(pair->open), *end = strstr(start, pair->close);
    size_t size = strlen(pair->close);
    while (end && !is_after_value(end + size))
        end = strstr(end + size + (strncmp(end + size, pair->close, size) == 0 ? size : 0),
                     pair->close);
    if (!end)
        return text;
    *end = '\0';
    for (char *at = start; (at = strstr(at, "\"\"")); at++)
        memmove(at, at + 1, strlen(at));
    return start;
}

static char *value_of(char *text)
{
    text = trim(text);
    if (*text == '#')
        *text = '\0';
    for (size_t i = 0; i < COUNT_OF(quotes); i++)
        if (strncmp(text, quotes[i].open, strlen(quotes[i].open)) == 0)
            return unquote(text, &quotes[i]);
    return text;
}

/* An escaped slash stays escaped, since a name can't hold it. */
static void put_decoded(struct buffer *path, char *name)
{
    for (char *slash; (slash = strcasestr(name, "%2F")); name = slash + 3) {
        *slash = '\0';
        text_decode(name);
        buffer_printf(path, "%s%%2F", name);
    }
    text_decode(name);
    buffer_put_text(path, name);
}

static void cut_to(struct buffer *path, size_t size)
{
    path->size = size;
    path->data[size] = '\0';
}

/* Adds the names in `text` to `path`, whose present content ".." can't remove. */
static bool put_names(struct buffer *path, char *text, bool escaped, struct error *err)
{
    size_t floor = path->size;
    bool named = false;
    for (char *name; (name = strsep(&text, "/"));) {
        size_t before = path->size;
        buffer_put_text(path, before ? "/" : "");
        size_t start = path->size;
        if (escaped)
            put_decoded(path, name);
        else
            buffer_put_text(path, name);
        if (!buffer_check(path, err))
            return false;
        if (path->size - start > NAME_MAX)
            return error_set(err, EINVAL, "a name in it is longer than %d bytes", NAME_MAX);
        named = text_is_file_name(buffer_text(path) + start);
        if (named || !path->size)
            continue;
        bool up = text_is(buffer_text(path) + start, "..");
        while (up && before > floor && path->data[--before] != '/') {
        }
        cut_to(path, before);
    }
    return named || error_set(err, EINVAL, "it names a directory, and a list takes only files");
}

static bool parse_url(struct list_line *line, char *rest, struct error *err)
{
    /* A fragment is never sent, so this cuts off a comment as well. */
    rest[strcspn(rest, "#")] = '\0';
    rest = trim(rest);
    buffer_printf(&line->uri, "%s%s", line->scheme, rest);
    rest[strcspn(rest, "?")] = '\0';
    char *host = strsep(&rest, "/"), *user_end = strrchr(host, '@');
    host = user_end ? user_end + 1 : host;
    if (!rest || !text_is_file_name(host))
        return error_set(err, EINVAL, "the URL needs a host and a file's name");
    for (char *at = host; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    buffer_put_text(&line->path, host);
    return put_names(&line->path, rest, true, err);
}

static bool parse_s3(struct list_line *line, char *rest, struct error *err)
{
    buffer_printf(&line->uri, "%s%s", line->scheme, rest);
    const char *bucket = strsep(&rest, "/");
    if (!rest || !text_is_file_name(bucket))
        return error_set(err, EINVAL, "the URI needs a bucket and a key");
    buffer_put_text(&line->path, bucket);
    return put_names(&line->path, rest, false, err);
}

static bool parse_path(struct list_line *line, const char *text, const char *directory,
                       struct error *err)
{
    const char *home = getenv("HOME");
    if (home && *home == '/' && text_take(&text, "~/"))
        directory = home;
    if (*text != '/')
        buffer_printf(&line->uri, "%s/", text_is(directory, "/") ? "" : directory);
    size_t start = line->uri.size;
    while (text_take(&text, "./")) {
    }
    buffer_put_text(&line->uri, text);
    if (!buffer_check(&line->uri, err))
        return false;
    /* Backslashes are Windows' slashes, unless there is a file of that very name. */
    char *uri = (char *)line->uri.data;
    if (strchr(text, '\\') && access(uri, F_OK) != 0)
        for (char *at = uri + start; (at = strchr(at, '\\'));)
            *at = '/';
    char *names = text_copy(uri, err);
    bool ok = names && put_names(&line->path, names, false, err);
    free(names);
    return ok;
}

static bool take_scheme(char **text, const char *scheme)
{
    bool starts = strncasecmp(*text, scheme, strlen(scheme)) == 0;
    *text += starts ? strlen(scheme) : 0;
    return starts;
}

static bool parse_value(struct list_line *line, char *text, const char *directory,
                        struct error *err)
{
    static const struct {
        const char *scheme;
        bool (*parse)(struct list_line *line, char *rest, struct error *err);
    } remotes[] = {{"http://", parse_url}, {"https://", parse_url}, {"s3://", parse_s3}};
    for (size_t i = 0; i < COUNT_OF(remotes); i++) {
        line->scheme = remotes[i].scheme;
        if (take_scheme(&text, line->scheme))
            return remotes[i].parse(line, text, err);
    }
    line->scheme = "/";
    if (take_scheme(&text, "file://localhost/") || take_scheme(&text, "file:///")) {
        text_decode(text);
        return parse_path(line, text, "/", err);
    }
    if (strstr(text, "://"))
        return error_set(err, EINVAL, "expected one path, or one http://, https:// or s3:// URL");
    if (isalpha((unsigned char)text[0]) && text[1] == ':' && text[2] == '\\')
        return error_set(err, EINVAL, "a path with a drive letter means nothing here");
    return parse_path(line, text, directory, err);
}

bool list_line_parse(struct list_line *line, char *text, const char *directory, struct error *err)
{
    buffer_clear(&line->path);
    buffer_clear(&line->uri);
    text = value_of(text);
    if (strchr(text, '\t') && !strstr(text, "\t#"))
        return error_set(err, EINVAL, "it has several columns, and a list takes one");
    return !*text || (parse_value(line, text, directory, err) && buffer_check(&line->uri, err));
}

void list_line_free(struct list_line *line)
{
    buffer_free(&line->path);
    buffer_free(&line->uri);
}
