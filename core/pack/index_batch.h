/* Reads the indexes of a pack's videos in few requests, for a caller that takes them in order.
 * For one thread at a time. */
#pragma once

#include "core/pack/keyframes.h"
#include "core/pack/pack.h"

/* Set the first three members, and zero the rest. */
struct index_batch {
    const struct pack *pack;
    int64_t end;     /* no video from this one on will be asked for */
    bool every_page; /* all keyframes are wanted, so large indexes are read in bulk too */
    struct range held;
    struct buffer bytes;
};

/* As index_open, for a video that has an index. The result outlives the batch. */
struct keyframes *index_batch_open(struct request *req, struct index_batch *batch, int64_t video);
void index_batch_free(struct index_batch *batch);
