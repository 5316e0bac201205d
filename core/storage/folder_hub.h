/* Directories of a repository on the Hugging Face Hub. They are those of one commit, so a page of
 * a listing never grows old, and finding a name costs no request once its page is there. */
#pragma once

#include "core/storage/folder.h"

/* As in scheme.h. */
bool place_open_hub(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                    struct place *out);
