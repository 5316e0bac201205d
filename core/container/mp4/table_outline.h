/* Sample tables that are never in memory as a whole. Their runs come in parts, twice: first all
 * parts in order, to count the entries, and later any part again, to write its entries of one
 * table. No entry spans two parts. No I/O. All zeros is an empty outline. */
#pragma once

#include "core/container/mp4/movie.h"
#include "core/container/mp4/table_writer.h"

enum sample_table {
    TABLE_DURATIONS,
    TABLE_SHIFTS,
    TABLE_SYNCS,
    TABLE_CHUNK_RUNS,
    TABLE_CHUNKS,
    TABLE_SIZES,
    SAMPLE_TABLES
};

struct table_counts {
    int64_t entries[SAMPLE_TABLES];
};

struct table_outline {
    struct table_counts counts;
    int64_t duration;
    uint32_t first_duration;
    bool durations_differ, shifted;
    uint16_t descriptions[MOST_DESCRIPTIONS]; /* of the source, in the order of their first use */
    size_t description_count;
};

void table_outline_add(struct table_outline *outline, const struct sample_run *runs, size_t count);

struct table_place {
    const struct table_counts *before; /* the outline's, before the part was added */
    int64_t payload_start;             /* in the file; the runs' positions count from there */
    unsigned offset_size;
};

void table_outline_fill(const struct table_outline *outline, const struct sample_run *runs,
                        size_t count, enum sample_table table, const struct table_place *place,
                        struct buffer *out);

static inline int64_t table_entry_size(enum sample_table table, unsigned offset_size)
{
    const int64_t sizes[SAMPLE_TABLES] = {8, 8, 4, 12, offset_size, 4};
    return sizes[table];
}
