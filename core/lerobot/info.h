/* `meta/info.json`, which makes a folder a LeRobot dataset: v2.0, v2.1 or v3.0. Thread-safe. */
#pragma once

#include "core/base/arena.h"
#include "core/lerobot/files.h"
#include "core/lerobot/path_format.h"

#define INFO_PATH "meta/info.json"
#define EPISODES_LINES "meta/episodes.jsonl"
#define TASKS_LINES "meta/tasks.jsonl"
#define TASKS_PARQUET "meta/tasks.parquet"

/* Each is a valid file name. */
struct feature_keys {
    const char **keys;
    int64_t count;
};

/* The number of a key, or -1. */
int64_t feature_keys_find(const struct feature_keys *features, const char *key);

/* Immutable. */
struct dataset_info {
    struct cached cached;
    struct dataset_root root; /* it holds the folder */
    bool remote, is_v3;
    double fps;
    int64_t total_episodes, total_frames, chunks_size;
    const char *data_path, *video_path;
    struct feature_keys cameras; /* of dtype video */
    struct feature_keys images;
    struct arena arena;
};

/* ENOENT if the folder is no dataset, and EREFUSED if it is one of another version. Release it with
 * cache_release. */
struct dataset_info *dataset_info_open(struct request *req, const struct dataset_root *root);

/* Fills what the text says, for the same errors. Free the arena even if this fails. */
bool dataset_info_parse(struct cursor text, struct dataset_info *out, struct error *err);

/* Opens a camera's video, or if `camera` is NULL a data file. ENOENT if it is not there. */
struct source *dataset_numbered_file(struct request *req, const struct dataset_info *info,
                                     const char *camera, struct file_number number,
                                     int64_t edge_size);

/* The numbers that may follow one in v3.0, the likelier first. */
void dataset_next_numbers(const struct dataset_info *info, struct file_number number,
                          struct file_number out[2]);
