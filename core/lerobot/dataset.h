/* A dataset's list of episodes: which rows each has, and which files it names. Nothing here opens a
 * data file or a video. Thread-safe. */
#pragma once

#include "core/lerobot/info.h"

/* Where one camera has an episode. */
struct episode_video {
    struct file_number file;
    double from, to;     /* seconds into the file; in v2, 0 and infinity */
    double file_seconds; /* roughly, of all the file; 0 if unknown */
};

struct episode {
    int64_t index, first_row, length;
    struct range stated_rows;     /* dataset_from_index and dataset_to_index, which may be wrong */
    struct file_number data;      /* and so may this */
    struct range sharers;         /* the places in the list, around its own, that name that file */
    struct episode_video *videos; /* one for each camera */
    const char *tasks;            /* a JSON array */
};

/* Immutable. */
struct dataset {
    struct cached cached;
    struct dataset_info *info;
    struct episode *episodes; /* by their index, and so by their rows */
    int64_t count, row_count;
    /* `first_row` is the sum of the earlier lengths; or else, as some length is wrong, as stated.
     */
    bool rows_are_sums;
    struct buffer list_paths; /* of the files that hold the list, each with its NUL */
    struct arena arena;
};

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
