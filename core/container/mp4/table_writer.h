/* Collects a track's samples, in decode order, straight into the tables of an stbl: 4 to 20 bytes
 * a sample, and nothing for runs of PCM. No I/O. All zeros is an empty writer. A lack of memory
 * shows in the buffer that the tables are written to. */
#pragma once

#include "core/container/track.h"

/* `count` samples that lie back to back in the source and differ in nothing. */
struct sample_run {
    int64_t offset;   /* in the source */
    int64_t position; /* in the payload that the tables describe */
    uint32_t size, count, duration;
    int32_t shift;
    uint16_t description;
    bool sync;
};

/* An stts or ctts, whose last entry is still growing. */
struct time_writer {
    struct buffer entries;
    uint32_t count, value;
};

struct table_writer {
    int64_t count, duration;
    int64_t first_dts; /* of table_writer_add_packet's first: the tables' times count from it */

    /* The rest is private. */
    struct time_writer durations, shifts;
    struct buffer sizes, syncs; /* empty while all samples are alike in that */
    uint32_t first_size;
    bool sizes_differ, has_non_sync, shifted;
    struct buffer chunk_runs, chunks;
    int64_t chunk_end, chunk_length, farthest_chunk;
    uint16_t chunk_description;
};

/* The writer's `count` must stay below 2^32. */
void table_writer_add(struct table_writer *writer, const struct sample_run *run);

/* The same for one packet, at its `offset`. Its dts corrects the duration of the one before. Fails
 * if the times or the size don't fit an MP4. */
bool table_writer_add_packet(struct table_writer *writer, const struct packet *packet,
                             struct error *err);

struct table_format {
    unsigned offset_size; /* of the chunks' offsets: 4 or 8; 0: the least that holds them */
    bool common_size;     /* state the size once, if all samples have the same */
};

/* Appends all of an stbl's boxes but the stsd, and frees the writer on the way. Returns where in
 * `out` the chunks' offsets stand. */
struct range table_writer_finish(struct table_writer *writer, struct table_format format,
                                 struct buffer *out);

/* The heap that it holds. */
size_t table_writer_cost(const struct table_writer *writer);
void table_writer_free(struct table_writer *writer);
