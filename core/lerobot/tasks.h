/* The texts of a dataset's tasks, by `task_index`. Thread-safe. */
#pragma once

#include "core/lerobot/info.h"

/* Release it with cache_release. Errors name the file. */
struct tasks *tasks_open(struct request *req, const struct dataset_info *info);
/* Appends the text as a JSON string. An index that has none is EDAMAGED. */
bool tasks_put(const struct tasks *tasks, int64_t index, struct buffer *out, struct error *err);
