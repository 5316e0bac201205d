/* Counts of the frames that were read, in a table of fixed size. Thread-safe. */
#pragma once

#include "core/video/video.h"
#include "fs/tree/node.h"

struct heat *heat_new(struct error *err);
/* Takes NULL too. */
void heat_free(struct heat *heat);

/* Counts one successful read of these frames of the video that `directory` shows. When memory is
 * short, it counts nothing. */
void heat_note(struct heat *heat, const struct node *directory,
               const struct video_location *location, struct frames frames);

/* Appends `heat.jsonl`, the most read first. */
bool heat_write(struct heat *heat, struct buffer *out, struct error *err);
