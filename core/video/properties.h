/* What is known of an open video without any I/O. Thread-safe. */
#pragma once

#include "core/video/location.h"
#include "core/video/video_picture.h"

struct video;

/* The frames from `first` up to, not including, `end`. */
struct frames {
    int64_t first, end;
};

struct video_audio {
    bool present;        /* clips have sound */
    const char *problem; /* why audio that is there can't be cut, or NULL */
};

/* For cache keys: it stands for this version of these bytes, and outlives the video. */
struct digest video_id(const struct video *video);
struct io *video_io(const struct video *video);
/* The length of its stored bytes. */
int64_t video_stored_size(const struct video *video);

/* At least 1. */
int64_t video_frame_count(const struct video *video);
/* The frames from `frame` up to this one have consecutive display indexes. It is the count of
 * frames, unless the video has several edits. */
int64_t video_edit_end(const struct video *video, int64_t frame);
const struct video_picture *video_picture(const struct video *video);
/* Upright. */
void video_size(const struct video *video, int *width, int *height);
/* The texts are the video's. */
struct video_audio video_audio(const struct video *video);
