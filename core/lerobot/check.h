/* What can be wrong with a dataset whose files are each sound: offsets, lengths and row counts.
 * Each check stops at the first fault, and warns in the log of what misleads no reader.
 * Thread-safe. */
#pragma once

#include "core/lerobot/dataset.h"

/* The totals of `meta/info.json`, and the episodes' numbers. */
bool dataset_check(const struct dataset *dataset, struct error *err);

/* Reads all of its rows, and the tables of its videos. Errors name the episode. */
bool episode_check(struct request *req, const struct dataset *dataset,
                   const struct episode *episode);

/* Only whether it fits its videos, by their tables and the list of episodes. */
bool episode_check_fit(struct request *req, const struct dataset *dataset,
                       const struct episode *episode);
