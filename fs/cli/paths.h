/* Local paths that the user gives. Each function returns a string that the caller frees. */
#pragma once

#include "core/base/error.h"

/* Makes a path absolute, and expands a leading "~/", which no shell does after `-o name=`. An
 * empty path stays empty. */
char *path_anchored(const char *path, struct error *err);

/* Resolves a mount point. It must be a directory, and must not hide `source`, which may be NULL. */
char *path_of_mount_point(const char *path, const char *source, struct error *err);
