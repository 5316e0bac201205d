/* `index.html`, which every directory has by name. A browser that shows a file:// URL lets a page
 * load scripts but read no file, so what a page needs later comes as scripts, from the directory
 * `%page/` beside it. The names in there are between the pages and this module, and may change.
 * Both names take another % in front for each entry of the directory's own that is in the way. */
#pragma once

#include "fs/tree/node.h"

/* A tree's `lookup_missing`. */
struct node *page_lookup(struct request *req, struct node *directory, const char *name);
