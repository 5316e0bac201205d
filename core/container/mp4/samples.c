#include "core/container/mp4/samples.h"

#include "core/container/mp4/box.h"

#include <stdlib.h>

enum { STRIDE = 32 };
#define LATEST_TIME (INT64_C(1) << 56)
#define LAST_OFFSET (INT64_C(1) << 56)

struct table_run {
    int64_t count, value;
};

typedef struct table_run read_run(const struct samples *samples, int64_t entry);

static inline int64_t word_at(struct cursor table, int64_t index)
{
    return (int64_t)cursor_peek_be(table, (uint64_t)index * 4, 4);
}

static inline struct table_run duration_run(const struct samples *samples, int64_t entry)
{
    int64_t value = word_at(samples->durations.entries, entry * 2 + 1);
    return (struct table_run){word_at(samples->durations.entries, entry * 2),
                              value > LONGEST_DURATION ? (int32_t)value : value};
}

/* Signed in both versions of ctts. Samples past the table's end have no shift. */
static inline struct table_run shift_run(const struct samples *samples, int64_t entry)
{
    if (entry >= samples->shifts.count)
        return (struct table_run){LATEST_TIME, 0};
    return (struct table_run){word_at(samples->shifts.entries, entry * 2),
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

static struct table_run chunk_run(const struct samples *samples, int64_t entry)
{
    int64_t chunks = first_chunk(samples, entry + 1) - first_chunk(samples, entry);
    return (struct table_run){chunks * chunk_length(samples, entry), 0};
}

/* A position in a run table: `into` samples into the run of `entry`, which starts at `time`. */
struct run_position {
    int64_t entry, into, time;
    struct table_run run;
};

/* Every lookup spends most of its time here, and more if `read` is called through its pointer. */
__attribute__((always_inline)) static inline struct run_position
seek(const struct samples *samples, const struct run_table *table, read_run *read, int64_t sample)
{
    int64_t after;
    FIND_FIRST(after, 1, divide_up(table->count, STRIDE), table->checkpoints[at].sample > sample);
    const struct checkpoint *from = &table->checkpoints[after - 1];
    struct run_position position = {
        .entry = (after - 1) * STRIDE, .into = sample - from->sample, .time = from->time};
    for (;; position.entry++) {
        position.run = read(samples, position.entry);
        if (position.into < position.run.count)
            return position;
        position.into -= position.run.count;
        if (read == duration_run)
            position.time += position.run.count * position.run.value;
    }
}

/* Moves on to a run that has the sample `into`. Call it only for samples that exist. */
static inline void settle(const struct samples *samples, struct run_position *position,
                          read_run *read)
{
    while (position->into >= position->run.count) {
        position->into = 0;
        position->run = read(samples, ++position->entry);
    }
}

static bool take_table(struct cursor box, const char *type, unsigned entry_size,
                       struct cursor *entries, int64_t *count, struct error *err)
{
    cursor_skip(&box, 4);
    *count = cursor_be32(&box);
    *entries = cursor_take(&box, (uint64_t)*count * entry_size);
    if (box.failed)
        return error_set(err, EDAMAGED, "%s is missing or cut short", type);
    return true;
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
        struct table_run run = read(samples, entry);
        int64_t used = min64(run.count, samples->count - end->sample);
        int128 time = end->time + (read == duration_run ? (int128)used * run.value : 0);
        if (time > LATEST_TIME || time < -LATEST_TIME)
            return error_set(err, EDAMAGED, "stts has times beyond 2^56");
        *end = (struct checkpoint){end->sample + used, (int64_t)time};
    }
    return true;
}

static bool parse_durations(struct cursor stbl, struct samples *out, struct error *err)
{
    struct run_table *table = &out->durations;
    if (!take_table(box_find(stbl, "stts"), "stts", 8, &table->entries, &table->count, err))
        return false;
    struct checkpoint end;
    if (!place_checkpoints(out, table, duration_run, &end, err))
        return false;
    if (end.sample < out->count)
        return error_set(err, EDAMAGED, "stts has %lld samples of %lld", (long long)end.sample,
                         (long long)out->count);
    out->duration = end.time;
    return true;
}

static bool parse_shifts(struct cursor stbl, struct samples *out, struct error *err)
{
    struct run_table *table = &out->shifts;
    struct cursor ctts = box_find(stbl, "ctts");
    if (!ctts.failed) {
        if (!take_table(ctts, "ctts", 8, &table->entries, &table->count, err))
            return false;
    }
    struct checkpoint end;
    return place_checkpoints(out, table, shift_run, &end, err);
}

static bool check_chunk_runs(const struct samples *samples, int description_count,
                             struct error *err)
{
    const struct run_table *runs = &samples->chunk_runs;
    for (int64_t entry = 0; entry < runs->count; entry++) {
        int64_t chunk = first_chunk(samples, entry);
        int64_t description = word_at(runs->entries, entry * 3 + 2);
        if ((entry == 0 && chunk != 0) || chunk > first_chunk(samples, entry + 1) ||
            description < 1 || description > description_count)
            return error_set(err, EDAMAGED, "stsc entry %lld is out of order or range",
                             (long long)entry);
    }
    return true;
}

static bool parse_chunks(struct cursor stbl, int description_count, struct samples *out,
                         struct error *err)
{
    struct cursor offsets = box_find(stbl, "stco");
    out->chunk_bytes = offsets.failed ? 8 : 4;
    if (offsets.failed)
        offsets = box_find(stbl, "co64");
    if (!take_table(offsets, "stco", out->chunk_bytes, &out->chunks, &out->chunk_count, err))
        return false;
    struct run_table *runs = &out->chunk_runs;
    if (!take_table(box_find(stbl, "stsc"), "stsc", 12, &runs->entries, &runs->count, err))
        return false;
    if (!check_chunk_runs(out, description_count, err))
        return false;
    struct checkpoint end;
    if (!place_checkpoints(out, runs, chunk_run, &end, err))
        return false;
    if (end.sample != out->count)
        return error_set(err, EDAMAGED, "the chunks hold %lld samples of %lld",
                         (long long)end.sample, (long long)out->count);
    return true;
}

static bool sum_sizes(struct samples *samples, struct error *err)
{
    size_t count = (size_t)samples->count / STRIDE + 1;
    samples->size_sums = allocate(count, sizeof *samples->size_sums, err);
    if (!samples->size_sums)
        return false;
    samples->heap += count * sizeof *samples->size_sums;
    int64_t sum = 0;
    for (int64_t sample = 0; sample < samples->count; sample++) {
        if (sample % STRIDE == 0)
            samples->size_sums[sample / STRIDE] = sum;
        sum += samples_size(samples, sample);
    }
    return true;
}

static bool parse_sizes(struct cursor stbl, uint32_t unit_size, struct samples *out,
                        struct error *err)
{
    struct cursor box = box_find(stbl, "stsz");
    bool compact = box.failed;
    box = cursor_at(compact ? box_find(stbl, "stz2") : box, 4);
    uint32_t field = cursor_be32(&box);
    out->count = cursor_be32(&box);
    if (!compact)
        out->common_size = field == 1 ? unit_size : field;
    out->size_bits = compact ? field & 0xff : 32;
    if (compact && out->size_bits != 4 && out->size_bits != 8 && out->size_bits != 16)
        return error_set(err, EDAMAGED, "no stsz, and no valid stz2");
    if (!out->common_size)
        out->sizes = cursor_take(&box, (uint64_t)divide_up(out->count * out->size_bits, 8));
    if (box.failed || (int128)out->common_size * out->count > LAST_OFFSET)
        return error_set(err, EDAMAGED, "stsz is cut short or out of range");
    if (out->common_size)
        return true;
    return sum_sizes(out, err);
}

static bool parse_syncs(struct cursor stbl, struct samples *out, struct error *err)
{
    struct cursor stss = box_find(stbl, "stss");
    if (!stss.failed) {
        if (!take_table(stss, "stss", 4, &out->syncs, &out->sync_count, err))
            return false;
    }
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

bool samples_parse(struct cursor stbl, int description_count, uint32_t unit_size,
                   struct samples *out, struct error *err)
{
    *out = (struct samples){0};
    if (!parse_sizes(stbl, unit_size, out, err))
        return false;
    if (out->count == 0)
        return true;
    if (!parse_durations(stbl, out, err))
        return false;
    if (!parse_shifts(stbl, out, err))
        return false;
    if (!parse_chunks(stbl, description_count, out, err))
        return false;
    return parse_syncs(stbl, out, err);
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
    if (samples->size_bits != 4)
        return size;
    return bit % 8 ? size & 15 : size >> 4;
}

static int64_t bytes_between(const struct samples *samples, int64_t from, int64_t to)
{
    if (samples->common_size)
        return (to - from) * samples->common_size;
    int64_t near = divide_up(from, STRIDE);
    int64_t far = to / STRIDE, sum = 0;
    for (; from < to; from++) {
        if (from == near * STRIDE && far > near) {
            sum += samples->size_sums[far] - samples->size_sums[near];
            from = far * STRIDE;
        }
        if (from < to)
            sum += samples_size(samples, from);
    }
    return sum;
}

void samples_get_pts(const struct samples *samples, int64_t first, int64_t count, int64_t *out)
{
    assert(first >= 0 && count <= samples->count - first);
    struct run_position duration = seek(samples, &samples->durations, duration_run, first);
    struct run_position shift = seek(samples, &samples->shifts, shift_run, first);
    int64_t dts = duration.time + duration.into * duration.run.value;
    for (int64_t i = 0; i < count; i++, duration.into++, shift.into++) {
        settle(samples, &duration, duration_run);
        settle(samples, &shift, shift_run);
        out[i] = dts + shift.run.value;
        dts += duration.run.value;
    }
}

/* What is left of a chunk. */
struct chunk_rest {
    int64_t offset, count;
    int description;
};

static struct chunk_rest enter_chunk(const struct samples *samples, struct run_position *chunks,
                                     int64_t sample)
{
    settle(samples, chunks, chunk_run);
    int64_t length = max64(chunk_length(samples, chunks->entry), 1);
    int64_t chunk = first_chunk(samples, chunks->entry) + chunks->into / length;
    int64_t into = chunks->into % length;
    uint64_t stored = cursor_peek_be(samples->chunks, (uint64_t)chunk * samples->chunk_bytes,
                                     samples->chunk_bytes);
    int64_t start = stored < LAST_OFFSET ? (int64_t)stored : LAST_OFFSET;
    return (struct chunk_rest){
        .offset = start + bytes_between(samples, sample - into, sample),
        .count = length - into,
        .description = (int)word_at(samples->chunk_runs.entries, chunks->entry * 3 + 2) - 1};
}

static void mark_syncs(const struct samples *samples, int64_t first, int64_t count,
                       struct packet *packets)
{
    int64_t sync = samples_sync_before(samples, first - 1) + 1;
    for (; sync < samples->sync_count; sync++) {
        int64_t at = samples_sync(samples, sync) - first;
        if (at >= count)
            break;
        packets[at].sync = true;
    }
}

void samples_get(const struct samples *samples, int64_t first, int64_t count, struct packet *out)
{
    assert(first >= 0 && count <= samples->count - first);
    struct run_position duration = seek(samples, &samples->durations, duration_run, first);
    struct run_position shift = seek(samples, &samples->shifts, shift_run, first);
    struct run_position chunks = seek(samples, &samples->chunk_runs, chunk_run, first);
    struct chunk_rest chunk = {0};
    int64_t dts = duration.time + duration.into * duration.run.value;
    for (int64_t i = 0; i < count; i++, duration.into++, shift.into++, chunks.into++) {
        settle(samples, &duration, duration_run);
        settle(samples, &shift, shift_run);
        if (chunk.count == 0)
            chunk = enter_chunk(samples, &chunks, first + i);
        out[i] = (struct packet){.number = first + i,
                                 .offset = chunk.offset,
                                 .size = samples_size(samples, first + i),
                                 .dts = dts,
                                 .pts = dts + shift.run.value,
                                 .duration = duration.run.value,
                                 .codec = chunk.description};
        chunk.offset += out[i].size;
        chunk.count--;
        dts += duration.run.value;
    }
    mark_syncs(samples, first, count, out);
}

struct packet samples_at(const struct samples *samples, int64_t sample)
{
    struct packet out;
    samples_get(samples, sample, 1, &out);
    return out;
}

int64_t samples_alike(const struct samples *samples, int64_t sample)
{
    assert(sample >= 0 && sample < samples->count);
    if (!samples->common_size)
        return 1;
    struct run_position duration = seek(samples, &samples->durations, duration_run, sample);
    struct run_position chunks = seek(samples, &samples->chunk_runs, chunk_run, sample);
    int64_t in_chunk = enter_chunk(samples, &chunks, sample).count;
    return min64(min64(in_chunk, duration.run.count - duration.into), samples->count - sample);
}

bool samples_have_steady_rate(const struct samples *samples)
{
    if (samples->shifts.count > 1 || samples->durations.count != 1 || samples->duration < 0)
        return false;
    int64_t last = samples->count - 1;
    int64_t span = samples_at(samples, last).pts - samples_at(samples, 0).pts;
    return span == samples->duration / samples->count * last;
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
    if (samples->all_sync)
        return sample;
    int64_t after;
    FIND_FIRST(after, 0, samples->sync_count, samples_sync(samples, at) > sample);
    return after - 1;
}
