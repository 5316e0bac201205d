/* The containers that a video's cuts come in. MP4 serves unless it can't hold the codec or its
 * alpha plane. Then it is Matroska; but that has no edit list, so a codec whose frames need others
 * that can't be hidden gets QuickTime, as does one with a palette. Thread-safe. */
#pragma once

#include "core/video/properties.h"

enum cut_format { CUT_USUAL, CUT_MP4, CUT_MATROSKA, CUT_QUICKTIME };

/* `suffix` is such as ".mkv". False if it is that of no format. */
bool cut_format_of_suffix(const char *suffix, enum cut_format *out);

/* The suffix of the video's GOP files, or NULL if it can't be cut. It reads no payload. */
bool cut_usual_suffix(struct request *req, const struct video *video, const char **suffix);
