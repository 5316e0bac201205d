/* Paths that work in this very tree, for its README.txt. */
#pragma once

#include "fs/tree/node.h"

/* Appends a line for each, in at most `room` bytes: the path from the root, and what it gives. It
 * looks in a few directories, opens a video or some, and looks up every path that it shows. What
 * fails or takes too long only makes the examples fewer. */
void examples_write(struct request *req, struct node *root, size_t room, struct buffer *out);
