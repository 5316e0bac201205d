/* VP9's superframes: several pictures in one packet, and an index of their sizes at its end. */
#pragma once

#include "core/base/buffer.h"

enum { MOST_IN_SUPERFRAME = 8 };

struct superframe {
    int count;
    struct cursor pictures[MOST_IN_SUPERFRAME];
};

/* A packet without a sound index is one picture. */
struct superframe superframe_of(struct cursor packet);
/* Counts the pictures that give a frame. */
int superframe_shown(const struct superframe *superframe);

/* `count` is at most MOST_IN_SUPERFRAME. */
void superframe_put_index(const int32_t *sizes, int count, struct buffer *out);
