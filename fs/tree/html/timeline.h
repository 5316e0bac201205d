/* A video's times and GOPs for its player, in parts of bounded size. It reads no payload. */
#pragma once

#include "core/base/json.h"
#include "fs/tree/node.h"

/* Sets these members, for the frames from `first` on:
 *   timescale  ticks a second
 *   durations  pairs of a count of frames and the ticks that each lasts
 *   gops       pairs of the first frame and the file's size, of the GOPs that start among those
 *   next       the `first` of the next part, unless this is the last */
bool timeline_put(struct request *req, struct node *directory, int64_t first, json_t **object);
