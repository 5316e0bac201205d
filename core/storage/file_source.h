/* Sources that are local files. Their descriptors live in a cache, so any number can be open. */
#pragma once

#include "core/io/source.h"

#include <sys/stat.h>

/* No I/O. `uri` is a path or a file: URI. */
struct source *file_source_new(struct io *io, const char *uri, struct error *err);

/* Whether `source`, which is open, reads the file that has `status`. */
bool file_source_is(const struct source *source, const struct stat *status);
