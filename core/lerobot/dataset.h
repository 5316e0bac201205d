/* A dataset's list of episodes: which rows each has, and which files it names. Nothing here opens a
 * data file or a video. Thread-safe. */
#pragma once

#include "core/lerobot/episode_list.h"

/* Release it with cache_release. Errors name the file. */
struct dataset *dataset_open(struct request *req, const struct dataset_root *root);

/* These take no I/O, and fail with ENOENT for what is out of range. */
const struct episode *dataset_episode(const struct dataset *dataset, int64_t index,
                                      struct error *err);
const struct episode *dataset_episode_of_row(const struct dataset *dataset, int64_t row,
                                             struct error *err);
/* The one after it in the list, or NULL. */
const struct episode *dataset_next_episode(const struct dataset *dataset,
                                           const struct episode *episode);

/* `episode.json`; NULL for want of memory. */
json_t *episode_describe(const struct dataset *dataset, const struct episode *episode);

/* Puts the episode's name before the error, and returns false. */
bool episode_failed(const struct episode *episode, struct error *err);
