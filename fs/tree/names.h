/* Names that are a number, or have a suffix. sample_name.h has those of frames and clips. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DIRECTORY_SUFFIX ".d" /* after a file's name, it gives that file's directory */

enum { VIDEO_DIGITS = 6 }; /* of the name of a video in a pack */

/* Reads a number, with any zero padding, and then exactly `suffix`. */
bool name_to_number(const char *name, const char *suffix, int64_t *number);

struct numbered_name {
    char text[32];
};
/* `number` isn't negative, `width` is at most 19, and `suffix` at most 12 bytes. */
struct numbered_name name_of_number(int64_t number, int width, const char *suffix);
