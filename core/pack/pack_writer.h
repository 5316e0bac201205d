/* Writes a `.video` pack. Payloads stream to the output; only the indexes and the footer, which
 * follow them, wait in memory. For one thread at a time. After a failure it can only be freed. */
#pragma once

#include "core/pack/pack.h"
#include "core/pack/pack_format.h"
#include "core/pack/varints.h"
#include "core/storage/output.h"

/* Set `output`, which stays the caller's and must be empty, and zero the rest. */
struct pack_writer {
    struct output *output;
    int64_t video_count, row_count;
    struct buffer indexes;
    struct varint_writer arrays[PACK_ARRAYS];
    struct pack_run open_run; /* the last, which further rows may still extend */
};

/* Adds video number `video_count` and its index as stored, which may be empty. */
bool pack_writer_add_video(struct request *req, struct pack_writer *writer,
                           const struct region *video, struct cursor index);
/* The same for a payload of `length` bytes that the caller writes to the output itself. */
bool pack_writer_list_video(struct pack_writer *writer, int64_t length, struct cursor index,
                            struct error *err);
/* Adds `rows` rows that show a video's frames from `first_frame` on. `video` has been added, or is
 * PACK_NULL or PACK_PLACEHOLDER. */
bool pack_writer_add_rows(struct pack_writer *writer, int64_t video, int64_t first_frame,
                          int64_t rows, struct error *err);
/* Writes the indexes and the footer. The caller commits the output. */
bool pack_writer_finish(struct request *req, struct pack_writer *writer);
void pack_writer_free(struct pack_writer *writer);
