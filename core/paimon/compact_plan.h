/* Compaction's first step: chooses the groups of files that one file each can replace. */
#pragma once

#include "core/paimon/compact_view.h"

/* An object with `version`, `table`, `snapshot`, `tasks` and `separate_appends`, which tells that
 * small files will remain which merge only together with their normal files. Groups of files that
 * have to stay as they are go to the log. */
json_t *compact_plan(struct request *req, const struct compact_view *view);
