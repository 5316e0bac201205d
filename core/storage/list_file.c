#include "core/storage/list_file.h"

#include "core/base/lines.h"
#include "core/base/numbers.h"
#include "core/base/text.h"
#include "core/net/remote.h"
#include "core/storage/list_line.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A record is the line's number, its form, its path and a tail, the last two ending in a zero. The
 * URI is the form's scheme, the common prefix, the path and the tail; or just the tail. */
enum { NUMBER_SIZE = 4, HEAD_SIZE = NUMBER_SIZE + 1 };
static const char *const schemes[] = {"/", "s3://", "http://", "https://"};
enum { FORM_TAIL_ONLY = COUNT_OF(schemes) };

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
    return text_format(err, "%s%s%s%s", schemes[form], buffer_text(&list->common), path,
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
        const char *path = at + HEAD_SIZE, *end = after(after(path));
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

static bool add_line(struct list_file *list, const struct list_line *line, int64_t number,
                     struct error *err)
{
    const char *path = buffer_text(&line->path), *tail = buffer_text(&line->uri);
    fit_common(list, path);
    uint8_t form = 0;
    while (form < FORM_TAIL_ONLY && !text_is(schemes[form], line->scheme))
        form++;
    if (!text_take(&tail, line->scheme) || !text_take(&tail, path)) {
        form = FORM_TAIL_ONLY;
        tail = buffer_text(&line->uri);
    }
    path += list->common.size;
    buffer_put_be(&list->records, (uint32_t)number, NUMBER_SIZE);
    buffer_put(&list->records, &form, 1);
    buffer_put(&list->records, path, strlen(path) + 1);
    buffer_put(&list->records, tail, strlen(tail) + 1);
    list->count++;
    return buffer_check(&list->common, err) && buffer_check(&list->records, err);
}

static bool read_lines(struct list_file *list, FILE *file, const char *directory, struct error *err)
{
    struct lines lines = {.file = file};
    struct list_line line = {0};
    char *text;
    bool ok;
    while ((ok = lines_next(&lines, &text, err)) && text) {
        ok = list_line_parse(&line, text, directory, err) &&
             (!line.path.size || add_line(list, &line, lines.number, err));
        if (!ok)
            break;
    }
    list_line_free(&line);
    buffer_free(&lines.text);
    return ok || error_wrap(err, "line %lld", (long long)lines.number);
}

int list_compare_first(const char *a, const char *b)
{
    for (; *a && *a != '/' && *a == *b; a++)
        b++;
    return (*a == '/' ? 0 : (uint8_t)*a) - (*b == '/' ? 0 : (uint8_t)*b);
}

static int compare_paths(const void *left, const void *right)
{
    const char *first = *(const char *const *)left, *second = *(const char *const *)right;
    const char *a = first, *b = second;
    for (; *a && *a == *b; a++)
        b++;
    if (*a == *b)
        return compare64(line_of(first), line_of(second));
    int order = list_compare_first(a, b);
    return order ? order : *a - *b;
}

static bool check_neighbours(const char *first, const char *second, struct error *err)
{
    const char *rest = second;
    if (!text_take(&rest, first) || (*rest && *rest != '/'))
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
    char *directory = copy ? realpath(dirname(copy), NULL) : NULL;
    if (copy && !directory)
        error_from_errno(err, errno);
    free(copy);
    return directory;
}

static bool read_stream(struct list_file *list, FILE *file, const char *path, struct error *err)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0)
        return error_errno(err, errno);
    if (S_ISDIR(status.st_mode))
        return error_set(err, EISDIR, "it is a directory, which needs no --list");
    list->mtime = status.st_mtim;
    char *directory = directory_of(path, file == stdin || !S_ISREG(status.st_mode), err);
    bool ok = directory && read_lines(list, file, directory, err) && sort_paths(list, err);
    free(directory);
    return ok;
}

bool list_file_read(struct list_file *list, const char *path, struct error *err)
{
    *list = (struct list_file){0};
    if (uri_is_remote(path))
        return error_set(err, EINVAL, "--list: the list itself must be a local file");
    FILE *file = text_is(path, "-") || text_is(path, "/dev/stdin") ? stdin : fopen(path, "re");
    bool ok = file ? read_stream(list, file, path, err) : error_errno(err, errno);
    if (file && file != stdin)
        fclose(file);
    return ok || error_wrap(err, "%s", path);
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
}
