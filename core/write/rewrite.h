/* The engine of `gopfs rewrite`: copies a pack, or makes one of a video, with some videos or some
 * of their GOPs re-encoded. */
#pragma once

#include "core/base/progress.h"
#include "core/pack/index_writer.h"
#include "core/write/rewrite_video.h"

/* All of it is borrowed. */
struct rewrite_request {
    struct io *io;
    const char *input, *output;
    bool force;
    struct encoding encoding; /* AV_CODEC_ID_NONE: as transcode_write chooses */
    bool has_format;          /* else each new index is like the one that it replaces */
    enum index_format format;

    const int64_t *videos; /* the chosen ones, none negative; a count of 0 chooses all */
    size_t video_count;
    /* At most one of these two; without them, chosen videos are re-encoded whole. */
    const struct frames *frames; /* of each chosen video; an `end` of -1 is the video's */
    size_t frames_count;
    const char *heat_path; /* for heat_file_read */

    struct progress progress;
    /* Both come before the output is committed, which a failure prevents. The first is told of each
     * video that had frames chosen, and the second of the sizes of the input and the output. */
    bool (*report_video)(void *context, int64_t video, const struct rewritten *result,
                         struct error *err);
    bool (*report_sizes)(void *context, int64_t before, int64_t after, struct error *err);
    void *context;
};

/* The output appears whole or not at all. */
bool rewrite_pack(struct request *req, const struct rewrite_request *how);
