/* What a browser is to take a file for, and what it may let that file do. */
#pragma once

#include <stdbool.h>

struct content_type {
    const char *name;   /* for Content-Type */
    const char *policy; /* for Content-Security-Policy, or NULL */
};

/* By the extension. Nothing runs but a page of gopfs's own: see `page` in gopfs.h. */
struct content_type content_type_of(const char *file, bool is_page);
