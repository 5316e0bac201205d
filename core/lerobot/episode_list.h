/* The list of episodes, as `meta/episodes.jsonl` or `meta/episodes/` has it. dataset.h opens it. */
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

/* Gives a dataset that has only its `info` the episodes as they are stored: in any order, and
 * without `first_row`, `sharers` and `file_seconds`. */
bool episode_list_read(struct request *req, struct dataset *dataset);
