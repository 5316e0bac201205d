/* The directory that the user names for a mount. */
#pragma once

#include "core/base/error.h"

/* Its real path, which the caller frees. It must be a directory, must not show a gopfs mount, and
 * must not hide `source`, which may be NULL. */
char *mount_point_resolve(const char *path, const char *source, struct error *err);
