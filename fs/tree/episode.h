/* A dataset's `episodes/`, and the directory of each: `episode.json`, `data.jsonl`, and for each
 * camera a video's directory. Only the last two open a data file or a video. */
#pragma once

#include "core/lerobot/dataset.h"
#include "fs/tree/names.h"
#include "fs/tree/node.h"

/* No I/O. The slot's parent holds the root's folder. */
struct node *episodes_node(struct node_slot slot, const struct dataset_root *root,
                           struct error *err);

struct numbered_name episode_name(int64_t index);

/* Whether it is `episodes/`, or the directory of one. */
bool node_is_episodes(const struct node *node);
bool node_is_episode(const struct node *node);
/* Opens the dataset of either. Release it with cache_release. `*episode` is NULL for the first. */
struct dataset *node_dataset(struct request *req, const struct node *node,
                             const struct episode **episode);
