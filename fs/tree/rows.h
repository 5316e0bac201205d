/* The frames of a `rows/` directory, whatever holds the rows. One row, or what needs the rows to be
 * a stretch of one video, is a symlink into that video's directory. A batch is a file of its own.
 */
#pragma once

#include "core/video/location.h"
#include "fs/tree/node.h"
#include "fs/tree/sample_name.h"

#include <limits.h>

/* Consecutive rows that are consecutive frames of one video. */
struct row_frames {
    int64_t count, first_frame;
    struct video_location video;   /* its source is open, and the caller releases it */
    char directory[NAME_MAX + 64]; /* the video's path, from above the files' directory */
};

struct row_finder {
    /* Finds the first of `rows`, with any number of those after it, even past their end. A row
     * without a frame is ENOENT, and the message names it. It may run on several threads. */
    bool (*find)(struct request *req, const void *context, struct range rows,
                 struct row_frames *out);
    const void *context;
    int64_t end; /* no row has this number, or a higher one */
    /* `find` may load things. What it has loaded, it finds even after the request's deadline. */
    bool loads;
};

/* The node of a name that was parsed IN_ROWS. */
struct node *rows_node(struct request *req, struct node_slot slot, const struct sample_name *name,
                       const struct row_finder *finder);
