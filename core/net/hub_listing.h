/* The entries of a directory on the Hugging Face Hub, a page at a time. As in hub.h. */
#pragma once

#include "core/net/hub.h"

struct hub_entry {
    const char *name; /* a valid one */
    int64_t size;     /* -1 for a directory */
};

struct hub_page {
    struct hub_entry *entries; /* in strcmp's order */
    size_t count;
    char *next; /* the URL of the next page, or NULL */
    struct buffer names;
};

/* `link` is the previous page's `next`, or NULL. A missing directory is ENOENT. After a failure
 * there is nothing to free. */
bool hub_list(struct request *req, struct io *io, const struct hub_uri *uri, const char *link,
              struct hub_page *out);
/* What it makes of a reply from `origin`. `out` is all zeros, and is to be freed in any case. */
bool hub_page_read(const struct http_reply *reply, const char *origin, struct hub_page *out,
                   struct error *err);
void hub_page_free(struct hub_page *page);
