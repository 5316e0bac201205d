/* Where a video lies, and what can be said of it without opening it. Thread-safe. */
#pragma once

#include "core/io/source.h"

/* Consecutive frames of a video, which count as a video of their own: an episode's. */
struct video_window {
    int64_t first_frame;
    int64_t frames; /* 0: there is no window */
    int64_t episode;
};

/* It borrows its source, which is open. */
struct video_location {
    struct region bytes;
    struct region index;        /* length 0: none */
    int64_t number;             /* in its pack or blob file; -1 for a file of its own */
    struct video_window window; /* only in a file of its own */
};

/* An order in which only locations of the same frames are equal. */
int video_location_compare(const struct video_location *a, const struct video_location *b);

/* "s3://lake/cam.video: video 3", or "file-000.mp4: episode 12" */
struct video_name {
    char text[400];
};
struct video_name video_name(const struct video_location *location);

/* The extension that fits the stored bytes, without a dot. Reads only the first few of them. */
const char *video_extension(struct request *req, const struct video_location *location);

/* The same for a file that starts with `head`, or NULL if no video does. */
const char *video_extension_of(struct cursor head);
