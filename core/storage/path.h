/* Local paths, for a program that must not look into its own mount. Thread-safe. */
#pragma once

#include "core/base/error.h"

/* Whether `path` is `directory` or lies below it. Both are real paths. */
bool path_is_within(const char *path, const char *directory);

/* These return a string that the caller frees, or NULL. */
char *path_join(const char *directory, const char *name, struct error *err);
/* The absolute form of a path or a file: URI. It follows no link. */
char *path_of_uri(const char *uri, struct error *err);

/* Like realpath, for a `path` that starts in the real `directory` unless it is absolute. It never
 * touches `hidden`, a real path or NULL: a way through that is EDEADLK. The caller frees it. */
char *path_resolve(const char *directory, const char *path, const char *hidden, struct error *err);
