/* What the names of files mean. A parser returns false for a name that means nothing. */
#pragma once

#include "core/media/picture.h"

enum { VIDEO_DIGITS = 6 }; /* of the name of a video in a pack */

/* Reads a number, with any zero padding, and then exactly `suffix`. */
bool name_to_number(const char *name, const char *suffix, int64_t *number);

struct numbered_name {
    char text[32];
};
/* `number` isn't negative, `width` is at most 19, and `suffix` at most 12 bytes. */
struct numbered_name name_of_number(int64_t number, int width, const char *suffix);

/* "123", "12.5s" or "12500ms". */
struct moment {
    bool is_time;
    int64_t value; /* a frame, or nanoseconds */
};

/* "123.png", "12.5s@64x64.luma.npy" or "sheet.jpg". */
struct frame_name {
    bool is_sheet;
    struct moment at;
    struct picture_spec spec;
    const char *suffix; /* what follows the moment, inside the name */
};
bool name_to_frame(const char *name, struct frame_name *out);

/* "360-450.mp4", "12s-.mp4" or "0-16@64x64.npy". Both ends are frames, or both are times. */
struct clip_name {
    bool is_time, is_array;
    int64_t from, to;         /* a `to` of -1 is the end */
    struct picture_spec spec; /* of an array */
};
bool name_to_clip(const char *name, struct clip_name *out);
