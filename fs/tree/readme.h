/* `.gopfs/README.txt`: examples that work in this tree, and a guide to all names. */
#pragma once

#include "fs/tree/node.h"

/* No I/O: the examples are found when the file is read, so that `ls -l` opens no video. */
struct node *readme_node(struct request *req, struct node_slot slot);
