#include "core/container/mp4/table_outline.h"

/* Counts the entries of one table for one part, and with `out` writes them. */
struct filling {
    const struct table_outline *outline;
    const struct sample_run *runs, *end;
    const struct table_place *place;
    struct buffer *out;
};

static void put(const struct filling *filling, int64_t value, unsigned size)
{
    if (filling->out)
        buffer_put_be(filling->out, (uint64_t)value, size);
}

/* From 0; their count if it is not among them. */
static size_t description_number(const struct table_outline *outline, uint16_t description)
{
    size_t number = 0;
    while (number < outline->description_count && outline->descriptions[number] != description)
        number++;
    return number;
}

static int64_t time_of(const struct sample_run *run, enum sample_table table)
{
    return table == TABLE_SHIFTS ? (int64_t)run->shift : (int64_t)run->duration;
}

static int64_t fill_times(const struct filling *filling, enum sample_table table)
{
    int64_t entries = 0;
    for (const struct sample_run *run = filling->runs; run < filling->end; entries++) {
        int64_t value = time_of(run, table), count = 0;
        for (; run < filling->end && time_of(run, table) == value; run++)
            count += run->count;
        put(filling, count, 4);
        put(filling, value, 4);
    }
    return entries;
}

static int64_t fill_samples(const struct filling *filling, enum sample_table table)
{
    int64_t entries = 0, before = filling->place->before->entries[TABLE_SIZES];
    for (const struct sample_run *run = filling->runs; run < filling->end; run++) {
        int64_t count = table == TABLE_SIZES || run->sync ? run->count : 0;
        for (int64_t i = 1; filling->out && i <= count; i++)
            put(filling, table == TABLE_SIZES ? run->size : before + i, 4);
        entries += count;
        before += run->count;
    }
    return entries;
}

/* Moves `*run` past one chunk, and returns the count of its samples. */
static int64_t take_chunk(const struct sample_run **run, const struct sample_run *end)
{
    const struct sample_run *first = *run, *next = first;
    int64_t count = 0, position = first->position;
    for (; next < end && next->position == position && next->description == first->description;
         next++) {
        count += next->count;
        position += (int64_t)next->size * next->count;
    }
    *run = next;
    return count;
}

static int64_t fill_chunk_runs(const struct filling *filling)
{
    int64_t entries = 0, chunk = filling->place->before->entries[TABLE_CHUNKS];
    int64_t last_count = 0, last_description = 0;
    for (const struct sample_run *run = filling->runs; run < filling->end;) {
        uint16_t description = run->description;
        int64_t count = take_chunk(&run, filling->end);
        chunk++;
        if (count == last_count && description == last_description)
            continue;
        put(filling, chunk, 4);
        put(filling, count, 4);
        put(filling, (int64_t)description_number(filling->outline, description) + 1, 4);
        last_count = count;
        last_description = description;
        entries++;
    }
    return entries;
}

static int64_t fill_chunks(const struct filling *filling)
{
    int64_t entries = 0;
    for (const struct sample_run *run = filling->runs; run < filling->end; entries++) {
        put(filling, filling->place->payload_start + run->position, filling->place->offset_size);
        take_chunk(&run, filling->end);
    }
    return entries;
}

static int64_t fill(const struct filling *filling, enum sample_table table)
{
    if (table == TABLE_CHUNK_RUNS)
        return fill_chunk_runs(filling);
    if (table == TABLE_CHUNKS)
        return fill_chunks(filling);
    if (table == TABLE_SYNCS || table == TABLE_SIZES)
        return fill_samples(filling, table);
    return fill_times(filling, table);
}

static void note_run(struct table_outline *outline, const struct sample_run *run)
{
    if (outline->description_count == 0)
        outline->first_duration = run->duration;
    if (description_number(outline, run->description) == outline->description_count)
        outline->descriptions[outline->description_count++] = run->description;
    outline->duration += (int64_t)run->duration * run->count;
    outline->durations_differ |= run->duration != outline->first_duration;
    outline->shifted |= run->shift != 0;
}

void table_outline_add(struct table_outline *outline, const struct sample_run *runs, size_t count)
{
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        note_run(outline, &runs[i]);
    struct table_counts before = outline->counts;
    struct filling filling = {outline, runs, runs + count, &(struct table_place){.before = &before},
                              NULL};
    for (enum sample_table table = 0; table < SAMPLE_TABLES; table++)
        outline->counts.entries[table] += fill(&filling, table);
}

void table_outline_fill(const struct table_outline *outline, const struct sample_run *runs,
                        size_t count, enum sample_table table, const struct table_place *place,
                        struct buffer *out)
{
    if (count)
        fill(&(struct filling){outline, runs, runs + count, place, out}, table);
}
