/* To a demuxer, a truncated file just ends. These compare its length with what it says of itself,
 * and fail with EDAMAGED. */
#pragma once

#include "core/media/demux.h"

/* Matroska and AVI state their length at the start, unless they were written as a stream. */
bool truncation_check(struct request *req, const struct region *video);

/* For the frames that the demuxer has listed so far, which in an MP4 are all. */
bool truncation_check_frames(AVStream *video, int64_t length, struct error *err);
