/* Counts of the frames that were read, in a table of fixed size. Thread-safe. */
#pragma once

#include "fs/tree/tree.h"

struct heat *heat_new(struct error *err);
/* Takes NULL too. */
void heat_free(struct heat *heat);

/* Takes each successful read of a file below a video's directory, and counts those that start at
 * its first byte. When memory is short, it counts nothing. */
void heat_note(struct request *req, struct node *file, struct range read, struct frames frames);

/* Appends `heat.jsonl`, the most read first. */
bool heat_write(struct heat *heat, struct buffer *out, struct error *err);
