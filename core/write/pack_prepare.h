/* Makes the payload and the index of one input of a pack. May run for several inputs at once. */
#pragma once

#include "core/storage/scratch.h"
#include "core/write/pack_inputs.h"

/* Of the time that a video takes unless it is encoded; indexing takes the rest. */
#define COPY_SHARE 0.5

struct prepared_video {
    enum pack_storage storage;
    struct region payload;
    struct scratch *scratch; /* holds the payload, unless that is copied */
    struct buffer index;
    int64_t frames, keyframes; /* 0 if it was not scanned: in a reindex to INDEX_NONE */
    const char *obstacle;      /* to an index */
    double credited;           /* how much of the input's size the progress shows */
};

/* Errors name the input. Free the result after a failure too. */
bool pack_prepare(struct request *req, const struct pack_request *how,
                  const struct pack_inputs *inputs, size_t number, struct prepared_video *out);
/* Frees the bytes of the payload and the index, and keeps the numbers. It may be repeated. */
void prepared_video_free(struct prepared_video *video);
