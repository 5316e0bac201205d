/* For dataset.c: reads `meta/episodes.jsonl` or `meta/episodes/`. */
#pragma once

#include "core/lerobot/dataset.h"

/* Gives a dataset that has only its `info` the episodes as they are stored: in any order, and
 * without `first_row`, `sharers` and `file_seconds`. */
bool episode_list_read(struct request *req, struct dataset *dataset);
