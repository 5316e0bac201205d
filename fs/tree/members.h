/* The entries that every directory of a kind has, as a table that ends with a zeroed member. */
#pragma once

#include "fs/tree/node.h"

struct node_member {
    const char *name;
    const struct node_ops *directory; /* or, for a file: */
    struct node *(*make)(struct request *req, struct node_slot slot);
    bool by_name; /* it is not listed */
};

/* NULL if none has that name. */
const struct node_member *members_find(const struct node_member *members, const char *name);
/* ENOENT if none has that name. */
struct node *members_lookup(struct request *req, const struct node_member *members,
                            struct node *directory, const char *name);
/* The first member has the position `first`. */
void members_list(const struct node_member *members, int64_t first,
                  const struct node_listing *listing);
