/* What pack_videos is asked to do, and what it tells. */
#pragma once

#include "core/base/progress.h"
#include "core/media/stills.h"
#include "core/pack/index_writer.h"

enum pack_storage { STORED_COPIED, STORED_REMUXED, STORED_ENCODED };

/* Where one input went. */
struct packed_video {
    const char *input; /* without secrets; NULL for the raw frames */
    const char *pack;
    int64_t number, bytes;
    int64_t first_row, rows; /* of no meaning with `reindex` */
    enum pack_storage storage;
    int64_t keyframes;    /* of no meaning with INDEX_NONE or an obstacle */
    const char *obstacle; /* to an index, or NULL */
};

/* All of it is borrowed. */
struct pack_request {
    struct io *io;
    const char *const *inputs; /* videos and folders; NULL, at most once, for the raw frames */
    size_t input_count;        /* at least 1 */
    const char *output;
    bool force;
    enum index_format format;
    int64_t target_size; /* 0: one pack */

    /* At most one of these three: */
    bool reindex; /* of one pack, and without a target size */
    bool remux;
    struct encoding encoding; /* AV_CODEC_ID_NONE: nothing is encoded */

    AVRational frame_rate; /* of images and raw frames; all zeros for the default */
    struct raw_layout raw; /* raw frames need a codec */
    int raw_descriptor;

    struct progress progress;
    /* Is told of each video just before its pack is committed, which a failure prevents. */
    bool (*report)(void *context, const struct packed_video *video, struct error *err);
    void (*committed)(void *context, const char *pack);
    void *context;
};

static inline bool pack_request_encodes(const struct pack_request *how)
{
    return how->encoding.codec != AV_CODEC_ID_NONE;
}
