/* Tests a splice by decoding, as players differ in what they make of a join. */
#pragma once

#include "core/video/patches.h"

/* Plays both videos from start to end. Each frame outside the patches must be the same picture. */
bool splice_check(const struct region *old, const struct region *spliced,
                  const struct patches *patches, int64_t frames, struct error *err);
