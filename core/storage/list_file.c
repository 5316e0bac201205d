#include "core/storage/list_file.h"

#include "core/base/file_uri.h"
#include "core/base/lines.h"
#include "core/base/numbers.h"
#include "core/base/text.h"
#include "core/net/hub_uri.h"

#include <ctype.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* One line: a path or a URL, as people write it. All zeros is ready, and it can be used again. */
struct list_line {
    const char *scheme; /* one of `forms` */
    /* The host or bucket, if any, and the path: valid names between single slashes, without
     * escapes or secrets. Empty for a blank line or a comment. */
    struct buffer path;
    struct buffer uri; /* what to open */
};

/* With the no-break space, zero-width space, byte order mark and DOS's end of file. */
static const char *const blanks[] = {" ", "\t", "\f", "\v", "\u00a0", "\u200b", "\ufeff", "\x1a"};

static const struct list_quotes {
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
static char *unquote(char *text, const struct list_quotes *pair)
{
    char *start = text + strlen(pair->open);
    size_t size = strlen(pair->close);
    char *end = strstr(start, pair->close);
    while (end && !is_after_value(end + size)) {
        end += size;
        if (strncmp(end, pair->close, size) == 0)
            end += size;
        end = strstr(end, pair->close);
    }
    if (!end)
        return text;
    *end = '\0';
    for (char *at = strstr(start, "\"\""); at; at = strstr(at + 1, "\"\""))
        memmove(at, at + 1, strlen(at));
    return start;
}

static bool is_local_file(const char *text, const char *directory)
{
    char path[PATH_MAX];
    int size = snprintf(path, sizeof path, "%s/%s", *text == '/' ? "" : directory, text);
    if (size >= PATH_MAX || strstr(text, "://"))
        return false;
    return access(path, F_OK) == 0;
}

/* A tab and "#" start a note, unless there is a file of that very name. */
static char *without_note(char *text, const char *directory)
{
    char *tab = strchr(text, '\t');
    if (!tab || tab[strspn(tab, " \t")] != '#')
        return text;
    if (is_local_file(text, directory))
        return text;
    *tab = '\0';
    return trim(text);
}

static char *value_of(char *text, const char *directory)
{
    text = trim(text);
    if (*text == '#')
        *text = '\0';
    for (size_t i = 0; i < COUNT_OF(quotes); i++)
        if (strncmp(text, quotes[i].open, strlen(quotes[i].open)) == 0)
            return unquote(text, &quotes[i]);
    return without_note(text, directory);
}

/* A name may hold a tab only before "#", and only as its first. */
static bool has_columns(const char *text)
{
    const char *tab = strchr(text, '\t');
    return tab && tab[1] != '#';
}

/* An escaped slash stays escaped, since a name can't hold it. */
static void put_decoded(struct buffer *path, char *name)
{
    for (char *slash = strcasestr(name, "%2F"); slash; slash = strcasestr(name, "%2F")) {
        *slash = '\0';
        text_decode(name);
        buffer_printf(path, "%s%%2F", name);
        name = slash + 3;
    }
    text_decode(name);
    buffer_put_text(path, name);
}

static void cut_to(struct buffer *path, size_t size)
{
    path->size = size;
    path->data[size] = '\0';
}

/* Takes the last name off `path`, and the slash before it, but keeps the first `floor` bytes. */
static void drop_name(struct buffer *path, size_t floor)
{
    const uint8_t *slash = memrchr(path->data + floor, '/', path->size - floor);
    cut_to(path, slash ? (size_t)(slash - path->data) : floor);
}

/* Sets `named` unless `name` is empty, "." or "..", which are resolved. */
static bool put_name(struct buffer *path, size_t floor, char *name, bool escaped, bool *named,
                     struct error *err)
{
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
    *named = text_is_file_name(buffer_text(path) + start);
    if (*named || !path->size)
        return true;
    bool up = text_is(buffer_text(path) + start, "..");
    cut_to(path, before);
    if (up)
        drop_name(path, floor);
    return true;
}

/* Adds the names in `text` to `path`, whose present content ".." can't remove. */
static bool put_names(struct buffer *path, struct url_span text, bool escaped, struct error *err)
{
    char *copy = text_format(err, "%.*s", (int)text.size, text.text);
    if (!copy)
        return false;
    size_t floor = path->size;
    bool ok = true;
    bool named = false;
    for (char *rest = copy; ok && rest;) {
        char *name = strsep(&rest, "/");
        ok = put_name(path, floor, name, escaped, &named, err);
    }
    free(copy);
    if (ok && !named)
        return error_set(err, EINVAL, "it names a directory, and a list takes only files");
    return ok;
}

/* Sets the line's URI, splits it, and starts the line's path with its host. */
static bool put_host(struct list_line *line, const char *rest, struct url_parts *parts,
                     struct error *err)
{
    buffer_printf(&line->uri, "%s%s", line->scheme, rest);
    if (!buffer_check(&line->uri, err))
        return false;
    *parts = url_split(buffer_text(&line->uri));
    buffer_put(&line->path, parts->host.text, parts->host.size);
    return buffer_check(&line->path, err);
}

static bool parse_url(struct list_line *line, char *rest, struct error *err)
{
    /* A fragment is never sent, so this cuts off a comment as well. */
    rest[strcspn(rest, "#")] = '\0';
    struct url_parts parts;
    if (!put_host(line, trim(rest), &parts, err))
        return false;
    if (!parts.path.size || !text_is_file_name(buffer_text(&line->path)))
        return error_set(err, EINVAL, "the URL needs a host and a file's name");
    for (size_t i = 0; i < line->path.size; i++)
        line->path.data[i] = (uint8_t)tolower(line->path.data[i]);
    return put_names(&line->path, parts.path, true, err);
}

static bool parse_s3(struct list_line *line, char *rest, struct error *err)
{
    struct url_parts parts;
    if (!put_host(line, rest, &parts, err))
        return false;
    if (!parts.path.size || !text_is_file_name(buffer_text(&line->path)))
        return error_set(err, EINVAL, "the URI needs a bucket and a key");
    return put_names(&line->path, parts.path, false, err);
}

static bool parse_hub(struct list_line *line, char *rest, struct error *err)
{
    struct url_parts parts;
    if (!put_host(line, rest, &parts, err))
        return false;
    struct hub_uri uri;
    if (!hub_split(buffer_text(&line->uri), &uri, err))
        return false;
    if (!*uri.path)
        return error_set(err, EINVAL, "it names a repository, and a list takes only files");
    return put_names(&line->path, parts.path, false, err);
}

/* Backslashes from `start` on are Windows' slashes, unless there is a file of that very name. */
static void turn_backslashes(char *path, size_t start)
{
    if (!strchr(path + start, '\\'))
        return;
    if (access(path, F_OK) == 0)
        return;
    for (char *at = path + start; *at; at++)
        if (*at == '\\')
            *at = '/';
}

static bool parse_path(struct list_line *line, const char *text, const char *directory,
                       struct error *err)
{
    if (strncmp(text, "~/", 2) == 0) {
        const char *home = getenv("HOME");
        if (home && *home == '/') {
            directory = home;
            text += 2;
        }
    }
    if (*text != '/')
        buffer_printf(&line->uri, "%s/", text_is(directory, "/") ? "" : directory);
    size_t start = line->uri.size;
    while (strncmp(text, "./", 2) == 0)
        text += 2;
    buffer_put_text(&line->uri, text);
    if (!buffer_check(&line->uri, err))
        return false;
    char *uri = (char *)line->uri.data;
    turn_backslashes(uri, start);
    return put_names(&line->path, (struct url_span){uri, line->uri.size}, false, err);
}

/* How a URI can start. The first form is that of local paths. */
static const struct list_form {
    const char *scheme;
    bool (*parse)(struct list_line *line, char *rest, struct error *err);
} forms[] = {
    {"/", NULL},          {"s3://", parse_s3},  {"http://", parse_url}, {"https://", parse_url},
    {"hf://", parse_hub}, {"s3a://", parse_s3}, {"s3n://", parse_s3},   {"oss://", parse_s3},
    {"gs://", parse_s3},
};

/* What follows `prefix`, in any letter case, or NULL. */
static char *after_prefix(char *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return strncasecmp(text, prefix, size) == 0 ? text + size : NULL;
}

static bool parse_local(struct list_line *line, char *text, const char *directory,
                        struct error *err)
{
    char *escaped = after_prefix(text, "file://localhost/");
    if (!escaped)
        escaped = after_prefix(text, "file:///");
    if (escaped) {
        text_decode(escaped);
        return parse_path(line, escaped, "/", err);
    }
    if (strstr(text, "://"))
        return error_set(err, EINVAL,
                         "expected one path, or one http://, https:// or s3:// URL, or one with "
                         "hf://, s3a://, s3n://, oss:// or gs://");
    if (after_prefix(text, "file:/")) {
        char *path = file_uri_path(text, err);
        if (!path)
            return false;
        bool ok = parse_path(line, path, "/", err);
        free(path);
        return ok;
    }
    if (isalpha((unsigned char)text[0]) && text[1] == ':' && text[2] == '\\')
        return error_set(err, EINVAL, "a path with a drive letter means nothing here");
    return parse_path(line, text, directory, err);
}

/* Changes `text`. A relative path starts in `directory`. Errors quote nothing of the line. */
static bool parse_line(struct list_line *line, char *text, const char *directory, struct error *err)
{
    buffer_clear(&line->path);
    buffer_clear(&line->uri);
    text = value_of(text, directory);
    if (has_columns(text))
        return error_set(err, EINVAL, "it has several columns, and a list takes one");
    if (!*text)
        return true;
    for (size_t i = 1; i < COUNT_OF(forms); i++) {
        char *rest = after_prefix(text, forms[i].scheme);
        if (rest) {
            line->scheme = forms[i].scheme;
            return forms[i].parse(line, rest, err);
        }
    }
    line->scheme = forms[0].scheme;
    return parse_local(line, text, directory, err);
}

/* A record is the line's number, its form, its path and a tail, the last two ending in a zero. The
 * URI is the form's scheme, the common prefix, the path and the tail; or just the tail. */
enum { NUMBER_SIZE = 4, HEAD_SIZE = NUMBER_SIZE + 1 };
enum { FORM_TAIL_ONLY = COUNT_OF(forms) };

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

static long long line_of(const char *path)
{
    return (long long)cursor_peek_be(cursor_of(path - HEAD_SIZE, NUMBER_SIZE), 0, NUMBER_SIZE);
}

char *list_file_uri(const struct list_file *list, const char *path, struct error *err)
{
    uint8_t form = (uint8_t)path[-1];
    if (form == FORM_TAIL_ONLY)
        return text_copy(after(path), err);
    return text_format(err, "%s%s%s%s", forms[form].scheme, buffer_text(&list->common), path,
                       after(path));
}

const char *list_file_first(const struct list_file *list)
{
    return (const char *)list->records.data + HEAD_SIZE;
}

/* Gives the end of the common prefix back to every path. */
static void shorten_common(struct list_file *list, size_t size)
{
    struct buffer records = {0};
    const char *at = (const char *)list->records.data;
    for (size_t i = 0; i < list->count; i++) {
        const char *path = at + HEAD_SIZE;
        const char *end = after(after(path));
        buffer_put(&records, at, HEAD_SIZE);
        buffer_put_text(&records, buffer_text(&list->common) + size);
        buffer_put(&records, path, (size_t)(end - path));
        at = end;
    }
    buffer_free(&list->records);
    list->records = records;
    list->common.size = size;
    list->common.data[size] = '\0';
}

static void fit_common(struct list_file *list, const char *path)
{
    if (!list->count)
        buffer_put(&list->common, path, (size_t)(text_base_name(path) - path));
    const char *common = buffer_text(&list->common);
    size_t shared = 0;
    for (size_t i = 0; common[i] && common[i] == path[i]; i++)
        if (common[i] == '/')
            shared = i + 1;
    if (shared < list->common.size)
        shorten_common(list, shared);
}

/* Sets `tail` to what the form leaves of the URI. */
static uint8_t choose_form(const struct list_line *line, const char **tail)
{
    *tail = buffer_text(&line->uri);
    const char *rest = *tail;
    if (!text_take(&rest, line->scheme))
        return FORM_TAIL_ONLY;
    if (!text_take(&rest, buffer_text(&line->path)))
        return FORM_TAIL_ONLY;
    *tail = rest;
    uint8_t form = 0;
    while (forms[form].scheme != line->scheme)
        form++;
    return form;
}

static bool add_record(struct list_file *list, const struct list_line *line, int64_t number,
                       struct error *err)
{
    const char *path = buffer_text(&line->path);
    fit_common(list, path);
    const char *tail;
    uint8_t form = choose_form(line, &tail);
    path += list->common.size;
    buffer_put_be(&list->records, (uint32_t)number, NUMBER_SIZE);
    buffer_put(&list->records, &form, 1);
    buffer_put(&list->records, path, strlen(path) + 1);
    buffer_put(&list->records, tail, strlen(tail) + 1);
    list->count++;
    if (uri_is_hub(line->scheme))
        list->names_hub = true;
    if (!buffer_check(&list->common, err))
        return false;
    return buffer_check(&list->records, err);
}

static bool add_lines(struct request *req, struct list_file *list, struct line_reader *reader,
                      const char *directory, struct list_line *line)
{
    for (;;) {
        char *text;
        if (!line_reader_next(req, reader, &text))
            return false;
        if (!text)
            return true;
        if (!parse_line(line, text, directory, &req->error))
            return false;
        if (line->path.size == 0)
            continue;
        if (!add_record(list, line, line_reader_number(reader), &req->error))
            return false;
    }
}

static bool read_lines(struct request *req, struct list_file *list, struct line_reader *reader,
                       const char *directory)
{
    /* The program that writes to a pipe may take long, and is no server. */
    struct request reading = request_child(req);
    reading.deadline = NO_DEADLINE;
    struct list_line line = {0};
    bool ok = add_lines(&reading, list, reader, directory, &line);
    buffer_free(&line.path);
    buffer_free(&line.uri);
    if (ok)
        return true;
    req->error = reading.error;
    return error_wrap(&req->error, "line %lld", (long long)line_reader_number(reader));
}

int list_compare_first(const char *a, const char *b)
{
    for (; *a && *a != '/' && *a == *b; a++)
        b++;
    return (*a == '/' ? 0 : (uint8_t)*a) - (*b == '/' ? 0 : (uint8_t)*b);
}

int list_compare_paths(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    if (*a == *b)
        return 0;
    int order = list_compare_first(a, b);
    return order ? order : *a - *b;
}

static int compare_paths(const void *left, const void *right)
{
    const char *first = *(const char *const *)left;
    const char *second = *(const char *const *)right;
    int order = list_compare_paths(first, second);
    return order ? order : compare64(line_of(first), line_of(second));
}

static bool check_neighbours(const char *first, const char *second, struct error *err)
{
    const char *rest = second;
    if (!text_take(&rest, first))
        return true;
    if (*rest && *rest != '/')
        return true;
    if (!*rest)
        return error_set(err, EINVAL, "line %lld: %s is a duplicate of line %lld", line_of(second),
                         second, line_of(first));
    return error_set(err, EINVAL, "line %lld: %s is a file here, but a directory in line %lld",
                     line_of(first), first, line_of(second));
}

static bool sort_paths(struct list_file *list, struct error *err)
{
    if (!list->count)
        return error_set(err, EINVAL, "the list has no path or URL in it");
    buffer_shrink(&list->records);
    list->paths = allocate(list->count, sizeof *list->paths, err);
    if (!list->paths)
        return false;
    const char *at = (const char *)list->records.data;
    for (size_t i = 0; i < list->count; i++) {
        list->paths[i] = at + HEAD_SIZE;
        at = after(after(list->paths[i]));
    }
    qsort(list->paths, list->count, sizeof *list->paths, compare_paths);
    for (size_t i = 1; i < list->count; i++)
        if (!check_neighbours(list->paths[i - 1], list->paths[i], err))
            return false;
    return true;
}

/* Where relative paths start: beside the list, or for a stream in the working directory. */
static char *directory_of(const char *path, bool is_stream, struct error *err)
{
    char *copy = text_copy(is_stream ? "." : path, err);
    if (!copy)
        return NULL;
    char *directory = realpath(dirname(copy), NULL);
    if (!directory)
        error_from_errno(err, errno);
    free(copy);
    return directory;
}

static bool is_standard_input(const char *path)
{
    return text_is(path, "-") || text_is(path, "/dev/stdin");
}

static bool read_opened(struct request *req, struct list_file *list, struct line_reader *reader,
                        const char *path)
{
    struct stat status;
    if (fstat(line_reader_descriptor(reader), &status) != 0)
        return error_errno(&req->error, errno);
    if (S_ISDIR(status.st_mode))
        return error_set(&req->error, EISDIR, "it is a directory, which needs no --list");
    list->mtime = status.st_mtim;
    bool is_stream = is_standard_input(path) || !S_ISREG(status.st_mode);
    char *directory = directory_of(path, is_stream, &req->error);
    if (!directory)
        return false;
    bool ok = read_lines(req, list, reader, directory);
    free(directory);
    return ok;
}

static bool fill_list(struct request *req, struct list_file *list, const char *path)
{
    struct line_reader *reader =
        line_reader_open(is_standard_input(path) ? NULL : path, &req->error);
    if (!reader)
        return false;
    bool ok = read_opened(req, list, reader, path);
    line_reader_close(reader);
    if (!ok)
        return false;
    return sort_paths(list, &req->error);
}

struct list_file *list_file_read(struct request *req, const char *path)
{
    struct list_file *list = allocate(1, sizeof *list, &req->error);
    if (!list)
        return NULL;
    if (!fill_list(req, list, path)) {
        error_prefix(&req->error, "%s", path);
        list_file_free(list);
        return NULL;
    }
    return list;
}

size_t list_file_heap(const struct list_file *list)
{
    return list->records.capacity + list->count * sizeof *list->paths;
}

void list_file_free(struct list_file *list)
{
    free(list->paths);
    buffer_free(&list->common);
    buffer_free(&list->records);
    free(list);
}
