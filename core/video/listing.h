/* `gops.jsonl` and `frames.json`. Their lines are padded to one width, so sizes and offsets are
 * arithmetic, and a read makes only the lines that it covers. Thread-safe. */
#pragma once

#include "core/video/properties.h"

enum video_listing { LISTING_GOPS, LISTING_FRAMES };

bool listing_size(const struct video *video, enum video_listing which, int64_t *size,
                  struct error *err);
/* `range` lies inside that size. */
bool listing_read(struct request *req, const struct video *video, enum video_listing which,
                  struct range range, void *out);
