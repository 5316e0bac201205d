/* An episode's `data.jsonl` for its plots, in parts of bounded size. */
#pragma once

#include "core/base/json.h"
#include "fs/tree/node.h"

/* Sets `text` to whole characters from the byte `start` on, and unless they are the last, `next` to
 * the byte after them. */
bool episode_rows_put(struct request *req, struct node *directory, int64_t start, json_t **object);
