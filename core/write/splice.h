/* Writes a video anew, with some frames re-encoded and all other samples and the audio copied. */
#pragma once

#include "core/write/patches.h"
#include "core/write/transcode.h"

/* The codec is the video's own, whatever `how` says. Sets where in the descriptor's file the MP4
 * lies. The caller must check that decoders take the joins. */
bool splice_write(struct request *req, struct video *video, const struct patches *patches,
                  const struct transcode *how, int descriptor, struct range *out);
