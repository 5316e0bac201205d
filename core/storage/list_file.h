/* A list file, read and sorted. Each line is a path or a URL as people write it, with quotes,
 * comments and stray blanks. It keeps of each little more than what follows the lines' common
 * prefix. Immutable. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/request.h"

#include <time.h>

struct list_file {
    /* Each line's path below the common prefix, sorted name by name. So what lies in one
     * directory is adjacent. */
    const char **paths;
    size_t count;
    bool names_hub; /* some line is an hf:// URI */
    struct timespec mtime;
    struct buffer common, records;
};

/* `path` is local; "-" is standard input. The deadline does not bind the wait for a pipe. A
 * duplicate, or a path that is both a file and a directory, fails. Errors name the file and the
 * line. */
struct list_file *list_file_read(struct request *req, const char *path);
void list_file_free(struct list_file *list);
size_t list_file_heap(const struct list_file *list);

/* The URI of one of `paths`, which the caller frees. */
char *list_file_uri(const struct list_file *list, const char *path, struct error *err);

/* The one of `paths` that comes first in the file. */
const char *list_file_first(const struct list_file *list);

/* Compares the first names of two paths. */
int list_compare_first(const char *a, const char *b);
/* Compares them name by name. */
int list_compare_paths(const char *a, const char *b);
