/* The containers that a video's cuts come in. MP4 serves unless it can't hold the codec or its
 * alpha plane. Then it is Matroska; but that has no edit list, so a codec whose frames need others
 * that can't be hidden gets QuickTime, as does one with a palette. Thread-safe. */
#pragma once

#include "core/base/buffer.h"
#include "core/video/properties.h"

enum cut_format { CUT_USUAL, CUT_MP4, CUT_MATROSKA, CUT_QUICKTIME };

struct cut {
    struct frames frames;
    bool audio;
    enum cut_format format; /* one that the video has no cuts in is ENOENT */
};

/* `suffix` is such as ".mkv". False if it is that of no format. */
bool cut_format_of_suffix(const char *suffix, enum cut_format *out);

/* The suffix of the video's GOP files. If it can't be cut that is NULL, which is no failure, and
 * the request's error has the cause. It reads no payload. */
bool cut_usual_suffix(struct request *req, const struct video *video, const char **suffix);

/* The rest is for core/video. */

struct cut_container {
    enum cut_format format;    /* never CUT_USUAL */
    struct buffer description; /* as in struct cut_request */
    bool has_palette;          /* in the description, which leaves room for it */
    /* If it can't hide frames, what to read in place of a cut that would have to. Else NULL. */
    const char *instead;
};

/* A video that can't be cut is EREFUSED. Free the description even if this fails. */
bool cut_container_of(struct request *req, const struct video *video, enum cut_format format,
                      struct cut_container *out);
