/* Appends rows of one pack to a pack that is being written. A video and its index are copied byte
 * for byte when a row first refers to them, so those that no row needs stay behind. Several copiers
 * may take turns at one writer. For one thread at a time. */
#pragma once

#include "core/pack/pack_writer.h"

/* Set the first two members, which stay the caller's, and zero the rest. */
struct pack_copier {
    struct pack_writer *writer;
    const struct pack *pack;
    int64_t videos, bytes; /* copied so far; the bytes are those of payloads and indexes */
    int64_t *new_numbers;  /* for each video, 1 + its number in the output, or 0 */
    struct range held;     /* of the pack, in `indexes` */
    struct buffer indexes;
};

/* The rows are in range. An index of a known version is checked in full, and a fault in it is
 * EDAMAGED. Errors name the pack or the output; after one, the writer can only be freed. */
bool pack_copier_append(struct request *req, struct pack_copier *copier, int64_t first_row,
                        int64_t rows);
void pack_copier_free(struct pack_copier *copier);
