/* Sources on HTTP servers, in object stores and on the Hub. */
#pragma once

#include "core/io/source.h"

/* No I/O. */
struct source *remote_source_new(struct io *io, const char *uri, struct error *err);
