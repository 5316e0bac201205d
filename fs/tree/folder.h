/* A directory of sources. Packs, blob files and videos become directories; other files pass
 * through. One that turns out to be a table lists as a table does, and keeps its own names too. A
 * dataset gains the entries of dataset.h. */
#pragma once

#include "core/video/file_type.h"
#include "fs/tree/node.h"

/* No I/O. */
struct node *folder_node(struct node_slot slot, struct folder *folder, struct error *err);

/* What a whole source of that type shows as. Only a file that passes through is opened. */
struct node *source_node(struct request *req, struct node_slot slot, struct source *source,
                         enum file_type type);
