/* Counts of the frames that were read, in a table of fixed size. Thread-safe. */
#pragma once

#include "core/video/video.h"
#include "fs/tree/node.h"

struct heat *heat_new(struct error *err);
/* Takes NULL too. */
void heat_free(struct heat *heat);

/* A video, and its directory in the tree. */
struct heat_place {
    const struct node *directory;
    const char *below; /* the path from there; may be empty */
    const struct video_location *video;
};

/* Counts one successful read of these frames. When memory is short, it counts nothing. */
void heat_note(struct heat *heat, const struct heat_place *place, struct frames frames);

/* Appends `heat.jsonl`, the most read first. */
bool heat_write(struct heat *heat, struct buffer *out, struct error *err);
