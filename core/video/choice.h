/* A choice of frames, or of rows: how many, and which is the i-th. Only a list takes an array, so a
 * choice may be of any length. It is plain data. No I/O; thread-safe. */
#pragma once

#include "core/video/properties.h"

/* So many frames in so many nanoseconds. */
struct pace {
    int64_t frames, nanoseconds;
};

struct choice {
    enum { CHOICE_STEPPED, CHOICE_SPREAD, CHOICE_TIMED, CHOICE_LISTED } kind;
    int64_t count;       /* at least 1 */
    struct frames span;  /* from the lowest that is chosen through the highest */
    int64_t step;        /* stepped */
    int64_t start;       /* timed: nanoseconds from the video's first frame */
    struct pace pace;    /* timed */
    bool nearest;        /* timed: the frame whose start is nearest, not the one on screen */
    const int64_t *list; /* listed; borrowed */
};

/* In these, `range` isn't empty, and `step` and `count` are at least 1. */
struct choice choice_stepped(struct frames range, int64_t step);
/* Evenly, with both ends. If there are too few, some come more than once. */
struct choice choice_spread(struct frames range, int64_t count);
struct choice choice_listed(const int64_t *list, int64_t count);
/* The frames at `times.start` and at that pace from there, before `times.end`, which is -1 for the
 * video's end. ENOENT for times that the video doesn't have. */
bool choice_timed(const struct video *video, struct range times, struct pace pace, bool nearest,
                  struct choice *out, struct error *err);

/* `at` is below the count. Only a timed choice needs its `video`. Except in a list, the frames
 * never descend. */
int64_t choice_frame(const struct choice *choice, const struct video *video, int64_t at);

/* Whether it is each frame of its span, once and in order. */
bool choice_is_consecutive(const struct choice *choice);

/* Nanoseconds to the start of `frame`, or for the count of frames to the end. */
int64_t choice_start_of(const struct video *video, int64_t frame);
/* `frame`, which is on screen at `time`, or the next if that starts nearer. It may give the count
 * of frames. */
int64_t choice_nearest_start(const struct video *video, int64_t time, int64_t frame);
/* The frame on screen at that time, or else the one whose start is nearest; of two, the earlier. */
bool choice_frame_at(const struct video *video, int64_t time, bool nearest, int64_t *frame,
                     struct error *err);
