/* `.gopfs/`: a guide to the names, the latest failures, and the counters. */
#pragma once

#include "fs/tree/node.h"

struct node *about_node(struct node_slot slot, struct error *err);
