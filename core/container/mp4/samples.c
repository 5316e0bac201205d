#include "core/container/mp4/samples.h"

#include "core/container/mp4/box.h"

#include <stdlib.h>

enum { STRIDE = 32, BATCH = 64 };
#define LATEST_TIME (INT64_C(1) << 56)
#define LAST_OFFSET (INT64_C(1) << 56)

struct run {
    int64_t count, value;
};

typedef struct run read_run(const struct samples *samples, int64_t entry);

static inline int64_t word_at(struct cursor table, int64_t index)
{
    return (int64_t)cursor_peek_be(table, (uint64_t)index * 4, 4);
}

/* Muxers write a small step back in time as a duration just below 2^32. */
static inline struct run duration_run(const struct samples *samples, int64_t entry)
{
    int64_t value = word_at(samples->durations.entries, entry * 2 + 1);
    return (struct run){word_at(samples->durations.entries, entry * 2),
                        value > UINT32_MAX - 480000 ? (int32_t)value : value};
}

/* Signed in both versions of ctts. Samples past the table's end have no shift. */
static inline struct run shift_run(const struct samples *samples, int64_t entry)
{
    if (entry >= samples->shifts.count)
        return (struct run){LATEST_TIME, 0};
    return (struct run){word_at(samples->shifts.entries, entry * 2),
                        (int32_t)word_at(samples->shifts.entries, entry * 2 + 1)};
}

static int64_t first_chunk(const struct samples *samples, int64_t entry)
{
    if (entry >= samples->chunk_runs.count)
        return samples->chunk_count;
    return min64(word_at(samples->chunk_runs.entries, entry * 3) - 1, samples->chunk_count);
}

static int64_t chunk_length(const struct samples *samples, int64_t entry)
{
    return word_at(samples->chunk_runs.entries, entry * 3 + 1);
}

static struct run chunk_run(const struct samples *samples, int64_t entry)
{
    int64_t chunks = first_chunk(samples, entry + 1) - first_chunk(samples, entry);
    return (struct run){chunks * chunk_length(samples, entry), 0};
}

/* A place in a run table: `into` samples into the run of `entry`, which starts at `time`. */
struct place {
    int64_t entry, into, time;
    struct run run;
};

static inline struct place seek(const struct samples *samples, const struct run_table *table,
                                read_run *read, int64_t sample)
{
    int64_t after;
    FIND_FIRST(after, 1, divide_up(table->count, STRIDE), table->checkpoints[at].sample > sample);
    const struct checkpoint *from = &table->checkpoints[after - 1];
    struct place place = {(after - 1) * STRIDE, sample - from->sample, from->time};
    for (; place.run = read(samples, place.entry), place.into >= place.run.count; place.entry++) {
        place.into -= place.run.count;
        place.time += read == duration_run ? place.run.count * place.run.value : 0;
    }
    return place;
}

/* Moves on to a run that has the sample `into`. Call it only for samples that exist. */
static inline void settle(const struct samples *samples, struct place *place, read_run *read)
{
    while (place->into >= place->run.count) {
        place->into = 0;
        place->run = read(samples, ++place->entry);
    }
}

static bool take_table(struct cursor box, const char *type, unsigned entry_size,
                       struct cursor *entries, int64_t *count, struct error *err)
{
    cursor_skip(&box, 4);
    *count = cursor_be32(&box);
    *entries = cursor_take(&box, (uint64_t)*count * entry_size);
    return !box.failed || error_set(err, EDAMAGED, "%s is missing or cut short", type);
}

/* Leaves out the entries beyond the last sample. `end` is where the others lead. */
static bool place_checkpoints(struct samples *samples, struct run_table *table, read_run *read,
                              struct checkpoint *end, struct error *err)
{
    size_t count = (size_t)table->count / STRIDE + 1;
    table->checkpoints = allocate(count, sizeof *table->checkpoints, err);
    if (!table->checkpoints)
        return false;
    samples->heap += count * sizeof *table->checkpoints;
    *end = (struct checkpoint){0};
    for (int64_t entry = 0; entry < table->count; entry++) {
        if (entry % STRIDE == 0)
            table->checkpoints[entry / STRIDE] =
                (struct checkpoint){min64(end->sample, samples->count), end->time};
        struct run run = read(samples, entry);
        int64_t used = min64(run.count, samples->count - end->sample);
        int128 time = end->time + (read == duration_run ? (int128)used * run.value : 0);
        if (time > LATEST_TIME || time < -LATEST_TIME)
            return error_set(err, EDAMAGED, "stts has times beyond 2^56");
        *end = (struct checkpoint){end->sample + used, (int64_t)time};
    }
    return true;
}

static bool parse_times(struct cursor stbl, struct samples *out, struct error *err)
{
    struct run_table *durations = &out->durations, *shifts = &out->shifts;
    struct checkpoint end;
    if (!take_table(box_find(stbl, "stts"), "stts", 8, &durations->entries, &durations->count,
                    err) ||
        !place_checkpoints(out, durations, duration_run, &end, err))
        return false;
    if (end.sample < out->count)
        return error_set(err, EDAMAGED, "stts has %lld samples of %lld", (long long)end.sample,
                         (long long)out->count);
    out->duration = end.time;
    struct cursor ctts = box_find(stbl, "ctts");
    return (ctts.failed || take_table(ctts, "ctts", 8, &shifts->entries, &shifts->count, err)) &&
           place_checkpoints(out, shifts, shift_run, &end, err);
}

static bool parse_chunks(struct cursor stbl, int64_t description_count, struct samples *out,
                         struct error *err)
{
    struct cursor stco = box_find(stbl, "stco");
    struct run_table *runs = &out->chunk_runs;
    out->chunk_bytes = stco.failed ? 8 : 4;
    if (!take_table(stco.failed ? box_find(stbl, "co64") : stco, "stco", out->chunk_bytes,
                    &out->chunks, &out->chunk_count, err) ||
        !take_table(box_find(stbl, "stsc"), "stsc", 12, &runs->entries, &runs->count, err))
        return false;
    for (int64_t entry = 0; entry < runs->count; entry++) {
        int64_t chunk = first_chunk(out, entry),
                description = word_at(runs->entries, entry * 3 + 2);
        if ((entry == 0 && chunk != 0) || chunk > first_chunk(out, entry + 1) || description < 1 ||
            description > description_count)
            return error_set(err, EDAMAGED, "stsc entry %lld is out of order or range",
                             (long long)entry);
    }
    struct checkpoint end;
    return place_checkpoints(out, runs, chunk_run, &end, err) &&
           (end.sample == out->count ||
            error_set(err, EDAMAGED, "the chunks hold %lld samples of %lld", (long long)end.sample,
                      (long long)out->count));
}

static bool parse_sizes(struct cursor stbl, uint32_t unit_size, struct samples *out,
                        struct error *err)
{
    struct cursor box = box_find(stbl, "stsz");
    bool compact = box.failed;
    box = cursor_at(compact ? box_find(stbl, "stz2") : box, 4);
    uint32_t field = cursor_be32(&box);
    out->count = cursor_be32(&box);
    out->common_size = compact ? 0 : field == 1 ? unit_size : field;
    out->size_bits = compact ? field & 0xff : 32;
    if (compact && out->size_bits != 4 && out->size_bits != 8 && out->size_bits != 16)
        return error_set(err, EDAMAGED, "no stsz, and no valid stz2");
    if (!out->common_size)
        out->sizes = cursor_take(&box, (uint64_t)divide_up(out->count * out->size_bits, 8));
    if (box.failed || (int128)out->common_size * out->count > LAST_OFFSET)
        return error_set(err, EDAMAGED, "stsz is cut short or out of range");
    if (out->common_size)
        return true;
    size_t count = (size_t)out->count / STRIDE + 1;
    if (!(out->size_sums = allocate(count, sizeof *out->size_sums, err)))
        return false;
    out->heap += count * sizeof *out->size_sums;
    for (int64_t sample = 0, sum = 0; sample < out->count; sum += samples_size(out, sample++))
        if (sample % STRIDE == 0)
            out->size_sums[sample / STRIDE] = sum;
    return true;
}

static bool parse_syncs(struct cursor stbl, struct samples *out, struct error *err)
{
    struct cursor stss = box_find(stbl, "stss");
    if (!stss.failed && !take_table(stss, "stss", 4, &out->syncs, &out->sync_count, err))
        return false;
    for (int64_t sync = 0, before = 0; sync < out->sync_count; sync++) {
        int64_t number = word_at(out->syncs, sync);
        if (number <= before)
            return error_set(err, EDAMAGED, "stss entry %lld is out of order", (long long)sync);
        if (number > out->count)
            out->sync_count = sync;
        before = number;
    }
    /* An empty table means that only the first sample is one. */
    if (out->sync_count == 0)
        out->syncs = cursor_of("\0\0\0\1", 4);
    out->sync_count = stss.failed ? out->count : max64(out->sync_count, 1);
    out->all_sync = out->sync_count == out->count;
    return true;
}

bool samples_parse(struct cursor stbl, int64_t description_count, uint32_t unit_size,
                   struct samples *out, struct error *err)
{
    *out = (struct samples){0};
    if (!parse_sizes(stbl, unit_size, out, err))
        return false;
    return out->count == 0 ||
           (parse_times(stbl, out, err) && parse_chunks(stbl, description_count, out, err) &&
            parse_syncs(stbl, out, err));
}

void samples_free(struct samples *samples)
{
    free(samples->durations.checkpoints);
    free(samples->shifts.checkpoints);
    free(samples->chunk_runs.checkpoints);
    free(samples->size_sums);
    *samples = (struct samples){0};
}

int64_t samples_size(const struct samples *samples, int64_t sample)
{
    if (samples->common_size)
        return samples->common_size;
    if (samples->size_bits == 32)
        return word_at(samples->sizes, sample);
    uint64_t bit = (uint64_t)sample * samples->size_bits;
    int64_t size =
        (int64_t)cursor_peek_be(samples->sizes, bit / 8, samples->size_bits == 16 ? 2 : 1);
    return samples->size_bits != 4 ? size : bit % 8 ? size & 15 : size >> 4;
}

static int64_t bytes_between(const struct samples *samples, int64_t from, int64_t to)
{
    if (samples->common_size)
        return (to - from) * samples->common_size;
    int64_t sum = 0, near = divide_up(from, STRIDE), far = to / STRIDE;
    for (; from < to; from++) {
        if (from == near * STRIDE && far > near) {
            sum += samples->size_sums[far] - samples->size_sums[near];
            from = far * STRIDE;
        }
        sum += from < to ? samples_size(samples, from) : 0;
    }
    return sum;
}

void samples_get_pts(const struct samples *samples, int64_t first, int64_t count, int64_t *out)
{
    struct place duration = seek(samples, &samples->durations, duration_run, first);
    struct place shift = seek(samples, &samples->shifts, shift_run, first);
    int64_t dts = duration.time + duration.into * duration.run.value;
    for (int64_t i = 0; i < count; i++, duration.into++, shift.into++) {
        settle(samples, &duration, duration_run);
        settle(samples, &shift, shift_run);
        out[i] = dts + shift.run.value;
        dts += duration.run.value;
    }
}

void samples_get(const struct samples *samples, int64_t first, int64_t count, struct sample *out)
{
    struct place duration = seek(samples, &samples->durations, duration_run, first);
    struct place shift = seek(samples, &samples->shifts, shift_run, first);
    struct place chunks = seek(samples, &samples->chunk_runs, chunk_run, first);
    int64_t dts = duration.time + duration.into * duration.run.value, offset = 0;
    int64_t left_in_chunk = 0, description = 0;
    for (int64_t i = 0; i < count; i++, duration.into++, shift.into++, chunks.into++) {
        settle(samples, &duration, duration_run);
        settle(samples, &shift, shift_run);
        if (left_in_chunk == 0) {
            settle(samples, &chunks, chunk_run);
            int64_t length = max64(chunk_length(samples, chunks.entry), 1);
            int64_t chunk = first_chunk(samples, chunks.entry) + chunks.into / length;
            uint64_t start = cursor_peek_be(samples->chunks, (uint64_t)chunk * samples->chunk_bytes,
                                            samples->chunk_bytes);
            offset = (start < LAST_OFFSET ? (int64_t)start : LAST_OFFSET) +
                     bytes_between(samples, first + i - chunks.into % length, first + i);
            left_in_chunk = length - chunks.into % length;
            description = word_at(samples->chunk_runs.entries, chunks.entry * 3 + 2) - 1;
        }
        int64_t alike = min64(min64(left_in_chunk, duration.run.count - duration.into),
                              samples->count - first - i);
        out[i] = (struct sample){.offset = offset,
                                 .size = samples_size(samples, first + i),
                                 .dts = dts,
                                 .pts = dts + shift.run.value,
                                 .duration = duration.run.value,
                                 .description = description,
                                 .alike = samples->common_size ? alike : 1};
        offset += out[i].size;
        dts += duration.run.value;
        left_in_chunk--;
    }
}

struct sample samples_at(const struct samples *samples, int64_t sample)
{
    struct sample out;
    samples_get(samples, sample, 1, &out);
    return out;
}

int64_t samples_pts(const struct samples *samples, int64_t sample)
{
    int64_t pts;
    samples_get_pts(samples, sample, 1, &pts);
    return pts;
}

struct range samples_cover(const struct samples *samples, int64_t first, int64_t last)
{
    struct range cover = {INT64_MAX, 0};
    for (struct sample batch[BATCH]; first <= last; first += BATCH) {
        int64_t count = min64(BATCH, last + 1 - first);
        samples_get(samples, first, count, batch);
        for (int64_t i = 0; i < count; i++)
            cover = range_cover(cover,
                                (struct range){batch[i].offset, batch[i].offset + batch[i].size});
    }
    return cover;
}

int64_t samples_from_time(const struct samples *samples, int64_t time)
{
    int64_t sample;
    FIND_FIRST(sample, 0, samples->count, samples_at(samples, at).dts >= time);
    return sample;
}

int64_t samples_sync(const struct samples *samples, int64_t sync)
{
    return samples->all_sync ? sync : word_at(samples->syncs, sync) - 1;
}

int64_t samples_sync_before(const struct samples *samples, int64_t sample)
{
    int64_t after;
    FIND_FIRST(after, 0, samples->sync_count, samples_sync(samples, at) > sample);
    return after - 1;
}

bool samples_is_sync(const struct samples *samples, int64_t sample)
{
    int64_t sync = samples_sync_before(samples, sample);
    return sync >= 0 && samples_sync(samples, sync) == sample;
}
