/* The files that a dataset names, for a server that can't list them. */
#pragma once

#include "core/storage/folder.h"

/* A folder_namer, whose context is the tree's pins. A dataset that is damaged or refused names
 * none: its episodes tell the cause. */
bool dataset_name_files(struct request *req, void *pins, struct folder *top, struct buffer *paths);
