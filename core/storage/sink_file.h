/* Outputs that are local files: a draft, which gets its name at the commit. As in scheme.h. */
#pragma once

#include "core/storage/sink.h"

struct sink *file_sink_new(struct request *req, struct io *io, const char *uri, bool force);
bool file_sink_remove(struct request *req, struct io *io, const char *uri);
