/* How pages name things. A path goes to them as a relative URL, so any bytes arrive unchanged. */
#pragma once

#include "core/base/json.h"
#include "fs/tree/node.h"

#include <limits.h>

#define PAGE_NAME "index.html"

/* A JSON string, or NULL for want of memory. */
json_t *link_of(const char *path);

struct free_name {
    char text[NAME_MAX + 1];
};
/* `name`, with a % in front for each of the directory's own entries that is in the way. */
bool link_free_name(struct request *req, struct node *directory, const char *name,
                    struct free_name *out);
/* Sets the member "page" to the name of the directory's page. */
bool link_put_page(struct request *req, struct node *directory, json_t **object);
