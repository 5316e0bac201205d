/* Does one job for every video of a SOURCE: many at once, with the results in order, in memory that
 * doesn't grow with their number. */
#pragma once

#include "fs/cli/cli.h"
#include "fs/tree/tree.h"

/* A video, a blob file, or a pack or folder that could not be read. */
struct finding {
    struct node *node;
    bool failed;
    struct error failure; /* it names the source */
    struct video_location place;
    union {
        json_t *meta;
        int64_t frames;
    };
};

struct survey {
    int threads;
    void *context;
    /* Optional. Runs first, with the root of the tree. */
    void (*prepare)(void *context, struct node *root);
    /* Runs for several videos at once. A failure goes into the finding, and the survey goes on. */
    bool (*examine)(struct request *req, void *context, struct finding *finding);
    /* Runs for one finding at a time, in order. A failure ends the survey. */
    bool (*report)(struct request *req, void *context, struct finding *finding);
    /* Optional. Frees what `examine` made, reported or not. */
    void (*discard)(struct finding *finding);
    /* Optional. As `examine`, for a blob file whose index is sound. */
    bool (*examine_blob)(struct request *req, void *context, const struct blob *blob,
                         struct blob_type type);
    /* Optional. Runs last, unless the survey has ended early. */
    void (*finish)(void *context, struct tree *tree);
    bool with_blob_videos; /* also examine the values of blob files that hold videos */
};

bool survey_run(struct request *req, const struct call *call, const struct survey *survey);
