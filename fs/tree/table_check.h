/* What can be wrong with a table whose files are each sound. */
#pragma once

#include "fs/tree/tables.h"

/* Checks the latest snapshot: its manifests, deletion vectors and versions of rows. Stops at the
 * first fault, and warns in the log of what is merely suspect. */
bool table_check(struct request *req, const struct table_view *view);
