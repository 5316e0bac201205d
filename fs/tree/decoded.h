/* Files of decoded pictures, of one video or of many: `.npy`, `.y4m`, `.png` and `.jpg`. */
#pragma once

#include "core/video/location.h"
#include "fs/tree/node.h"
#include "fs/tree/sample_name.h"

/* Places of a choice, up to the next run's, that are frames of one video. */
struct frame_run {
    int64_t first_place;
    int64_t shift; /* a frame's number, less the number that was chosen */
    struct video_location video;
    int64_t directory; /* where the path of the video's directory starts in `paths` */
};

struct frame_set {
    struct choice choice; /* of frames, or of rows */
    const struct frame_run *runs;
    int64_t run_count;
    /* Strings, each with its NUL: paths from the directory above the file's own. */
    struct cursor paths;
};

/* It copies the set, and retains its sources. `video` is the one video of a set of frames, or NULL
 * for rows. Their videos are opened only if the file's size depends on them. */
struct node *decoded_node(struct request *req, struct node_slot slot,
                          const struct sample_name *name, const struct frame_set *set,
                          struct video *video);
