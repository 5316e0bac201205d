/* Writes a video anew, with some frames re-encoded and all other packets and the audio copied.
 * docs/cutting.md has the rules. Thread-safe. */
#pragma once

#include "core/write/patches.h"
#include "core/write/transcode.h"

/* There is at least one patch. The codec is the video's own, whatever `how` says. Sets where in the
 * descriptor's file the MP4 lies. Players differ in what they make of a join, so the caller must
 * put the result through splice_check. */
bool splice_write(struct request *req, struct video *video, const struct patches *patches,
                  const struct transcode *how, int descriptor, struct range *out);

/* Plays both videos, of so many `frames`, from start to end. Each frame outside the patches must be
 * the same picture. */
bool splice_check(struct request *req, const struct region *old, const struct region *spliced,
                  const struct patches *patches, int64_t frames);
