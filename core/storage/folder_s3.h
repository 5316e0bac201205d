/* S3 prefixes. Where a name is both a key and a prefix, the prefix wins: the key is most often an
 * empty marker for it. */
#pragma once

#include "core/storage/folder.h"

/* As in scheme.h. Without a last slash a URI is an object, unless that is missing or an empty
 * directory marker and there are keys below it. */
bool place_open_s3(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                   struct place *out);
