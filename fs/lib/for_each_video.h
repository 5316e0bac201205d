/* Does one job for every video of a command's SOURCE: many at once, with the results in order, in
 * memory that doesn't grow with their number. */
#pragma once

#include "fs/lib/run.h"
#include "fs/tree/tree.h"

/* Of a video, a blob file, an episode, a dataset, or a pack or folder that could not be read. */
struct video_result {
    struct node *node;
    bool failed;
    struct error failure; /* it names the source */
    struct video_location place;
    union { /* for `examine` to set */
        json_t *meta;
        int64_t frames;
    };
};

/* A failure of `examine` or `examine_blob` goes into the result, and the loop goes on. Any other,
 * and a cancellation, ends it. */
struct video_loop {
    int threads;
    void *context;
    bool with_blob_videos; /* also examine the values of blob files that hold videos */
    /* Optional. Runs first. */
    bool (*prepare)(struct request *req, void *context, struct tree *tree);
    /* Runs for several videos at once. */
    bool (*examine)(struct request *req, void *context, struct video_result *result);
    /* Optional. The same for a blob file whose index is sound. */
    bool (*examine_blob)(struct request *req, void *context, const struct blob *blob,
                         struct blob_type type);
    /* The same for an episode, and with none for its dataset. Its errors name what failed. */
    bool (*examine_episode)(struct request *req, void *context, const struct dataset *dataset,
                            const struct episode *episode, struct video_result *result);
    /* Runs for one result at a time, in order. */
    bool (*report)(struct request *req, void *context, struct video_result *result);
    /* Optional. Frees what `examine` made, reported or not. */
    void (*discard)(struct video_result *result);
    /* Optional. Runs last, unless the loop has ended early. */
    bool (*finish)(struct request *req, void *context, struct tree *tree);
};

/* Opens the run's `source` or `list` within `timeout=`. A video may then take any time, though each
 * request to a server still has its limit. */
bool for_each_video(struct request *req, const struct run *run, const struct video_loop *loop);
