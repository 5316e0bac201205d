/* Outputs that are S3 objects, cut into parts of which some are on their way, on threads of their
 * own, while the next one fills. As in scheme.h. */
#pragma once

#include "core/storage/sink.h"

struct sink *s3_sink_new(struct request *req, struct io *io, const char *uri, bool force);
bool s3_sink_remove(struct request *req, struct io *io, const char *uri);
