/* Finds a stream's packets in the stored file, by their bytes. So it knows no container but the
 * transport stream, whose pieces would be too many to list, and what it finds is exact. For one
 * thread at a time. */
#pragma once

#include "core/container/scan/recipe.h"
#include "core/container/scan/scan_window.h"

/* A byte of the stream: at `position`, or `skip` bytes into that transport packet's payload. */
struct stream_place {
    int64_t position, skip;
};

/* Start with zeros, `window` and `layout`. */
struct matcher {
    struct scan_window *window;
    struct stream_layout layout;
    struct stream_place next; /* after the latest match */
    struct step *steps;
    size_t count, capacity;
};

void matcher_free(struct matcher *matcher);

/* Adds the steps that give `bytes`; what is not found becomes literal, and borrows them. `likely`
 * runs from the demuxer's position of the packet, or -1, to where the demuxer has read. */
bool matcher_find(struct request *req, struct matcher *matcher, struct cursor bytes,
                  struct range likely);
