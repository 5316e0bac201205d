/* Tests a splice by decoding, as players differ in what they make of a join. */
#pragma once

#include "core/write/patches.h"

/* Plays both videos from start to end. Each frame outside the patches must be the same picture. */
bool splice_check(struct request *req, const struct region *old, const struct region *spliced,
                  const struct patches *patches, int64_t frames);
