/* One line of a list file: a path or a URL, as people write it. */
#pragma once

#include "core/base/buffer.h"

/* All zeros is ready for use, and it can be used again. */
struct list_line {
    const char *scheme; /* "/", "s3://", "http://" or "https://" */
    /* The host or bucket, if any, and the path: valid names between single slashes, without
     * escapes or secrets. Empty for a blank line or a comment. */
    struct buffer path;
    struct buffer uri; /* what to open */
};

/* Changes `text`. A relative path starts in `directory`. Errors quote nothing of the line. */
bool list_line_parse(struct list_line *line, char *text, const char *directory, struct error *err);
void list_line_free(struct list_line *line);
