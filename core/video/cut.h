/* A standalone file of some frames: a GOP, or with `audio` a clip. docs/cutting.md has the rules.
 * Frames that are out of range are ENOENT. Thread-safe. */
#pragma once

#include "core/video/cut_format.h"

/* It reads no payload. */
bool cut_size(struct request *req, const struct video *video, const struct cut *cut, int64_t *size);
/* `range` lies inside that size. */
bool cut_read(struct request *req, struct video *video, const struct cut *cut, struct range range,
              void *out);

/* The most frames that a cut holds and hides. */
bool cut_hidden(struct request *req, const struct video *video, struct frames frames,
                int64_t *hidden);
