/* Sources on HTTP servers and on S3. */
#pragma once

#include "core/io/source.h"

/* No I/O. */
struct source *remote_source_new(struct io *io, const char *uri, struct error *err);
