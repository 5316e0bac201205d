/* Directories on disk. Symlinks are followed, except back to where we came from or into the mount.
 */
#pragma once

#include "core/storage/folder.h"

/* As in scheme.h. */
bool place_open_local(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                      struct place *out);
