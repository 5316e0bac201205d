/* The folders of a list file, each a run of its sorted paths. They ask no server, but to fix
 * the revisions of hf:// lines when the list is opened. */
#pragma once

#include "core/storage/folder.h"

/* The folder of the list's lines, below their common prefix. "-" is standard input. A pipe may take
 * as long as it likes: only a cancellation ends the wait. */
struct folder *folder_open_list(struct request *req, struct io *io, const char *uri);
