/* Where an episode's rows really lie. The list of episodes can be wrong about that, so nothing of
 * an episode is given out before its data file has confirmed it. Thread-safe. */
#pragma once

#include "core/lerobot/dataset.h"
#include "core/records/parquet/parquet.h"

struct episode_place {
    struct file_number file;
    int64_t offset;      /* of its first row in that file */
    int64_t first_index; /* that row's `index` */
};

/* The episode isn't empty. What is cached is found even after the deadline. Errors don't name the
 * episode. */
bool placement_find(struct request *req, const struct dataset *dataset,
                    const struct episode *episode, struct episode_place *out);
/* The same, and opens that file. */
struct parquet *placement_open(struct request *req, const struct dataset *dataset,
                               const struct episode *episode, struct episode_place *out);

/* Chooses a column. One that is missing is EDAMAGED. */
const struct parquet_field *data_file_choose(struct parquet *file, const char *name,
                                             struct error *err);
/* Chooses the columns that a row's JSON has. */
void data_file_choose_row(struct parquet *file, const struct dataset_info *info);
