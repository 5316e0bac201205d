/* What the directory of a LeRobot dataset has besides its own entries: `episodes/` and `rows/`.
 * Each takes a % in front for every own entry in its way. */
#pragma once

#include "fs/tree/node.h"

/* The positions that dataset_list takes up, whether or not the folder is a dataset. */
enum { DATASET_MEMBERS = 2 };

/* These take the directory of any folder. */

/* Leaves `*out` NULL if the name is none of ours there. It is quick for most names. */
bool dataset_lookup(struct request *req, struct node *directory, const char *name,
                    struct node **out);
/* Sets `*more` unless the listing's visitor has ended it. */
bool dataset_list(struct request *req, struct node *directory, const struct node_listing *listing,
                  bool *more);
