/* A directory's entries, a page at a time. No video is opened. */
#pragma once

#include "core/base/json.h"
#include "fs/tree/node.h"

enum entry_list {
    ENTRIES_CARDS,   /* videos, episodes, and directories that may hold some */
    ENTRIES_FILES,   /* the rest */
    ENTRIES_BENEATH, /* the videos and blob files at any depth: for the levels of a table */
};

struct entry_query {
    enum entry_list list;
    int64_t skip;       /* entries that match */
    const char *filter; /* part of a name or of an episode's task, in any letter case */
    bool quick;         /* it looks at the first few hundred entries only */
};

/* Sets these members:
 *   items     each with its `name`, and for a directory the `path` that ends in a slash
 *   step      how many items a full page has
 *   count     of the matches that were seen, from the directory's start
 *   complete  there are no others. Only counting takes no further request to a server. */
bool entries_put(struct request *req, struct node *directory, const struct entry_query *query,
                 json_t **object);
