#include "core/container/mp4/table_writer.h"

#include "core/container/mp4/box.h"
#include "core/container/mp4/samples.h"

enum { CHUNK_RUN_SIZE = 12, LARGEST_STEP_BACK = UINT32_MAX - LONGEST_DURATION - 1 };

static void end_time_entry(struct time_writer *times)
{
    if (times->count)
        buffer_put_be(&times->entries, (uint64_t)times->count << 32 | times->value, 8);
    times->count = 0;
}

static void add_times(struct time_writer *times, uint32_t value, uint32_t count)
{
    if (value != times->value)
        end_time_entry(times);
    times->value = value;
    times->count += count;
}

static void put_sizes(struct buffer *out, uint32_t size, int64_t count)
{
    for (int64_t i = 0; i < count && !out->failed; i++)
        buffer_put_be(out, size, 4);
}

static void add_sizes(struct table_writer *writer, const struct sample_run *run)
{
    if (writer->count == 0)
        writer->first_size = run->size;
    if (!writer->sizes_differ && run->size != writer->first_size) {
        writer->sizes_differ = true;
        put_sizes(&writer->sizes, writer->first_size, writer->count);
    }
    if (writer->sizes_differ)
        put_sizes(&writer->sizes, run->size, run->count);
}

static void put_syncs(struct buffer *out, int64_t first, int64_t count)
{
    for (int64_t i = 1; i <= count && !out->failed; i++)
        buffer_put_be(out, (uint64_t)(first + i), 4);
}

static void add_syncs(struct table_writer *writer, const struct sample_run *run)
{
    if (!writer->has_non_sync && !run->sync) {
        writer->has_non_sync = true;
        put_syncs(&writer->syncs, 0, writer->count);
    }
    if (writer->has_non_sync && run->sync)
        put_syncs(&writer->syncs, writer->count, run->count);
}

static void end_chunk(struct table_writer *writer)
{
    struct buffer *runs = &writer->chunk_runs;
    uint64_t shape = (uint64_t)writer->chunk_length << 32 | (writer->chunk_description + 1U);
    bool repeats = runs->size && cursor_peek_be(buffer_cursor(runs), runs->size - 8, 8) == shape;
    if (writer->chunk_length && !repeats) {
        buffer_put_be(runs, writer->chunks.size / 8, 4);
        buffer_put_be(runs, shape, 8);
    }
    writer->chunk_length = 0;
}

static void add_to_chunk(struct table_writer *writer, const struct sample_run *run)
{
    if (writer->count == 0 || run->position != writer->chunk_end ||
        run->description != writer->chunk_description) {
        end_chunk(writer);
        buffer_put_be(&writer->chunks, (uint64_t)run->position, 8);
        writer->chunk_description = run->description;
        writer->farthest_chunk = max64(writer->farthest_chunk, run->position);
    }
    writer->chunk_length += run->count;
    writer->chunk_end = run->position + (int64_t)run->size * run->count;
}

void table_writer_add(struct table_writer *writer, const struct sample_run *run)
{
    assert(run->count > 0 && writer->count + run->count <= UINT32_MAX);
    add_times(&writer->durations, run->duration, run->count);
    add_times(&writer->shifts, (uint32_t)run->shift, run->count);
    writer->shifted |= run->shift != 0;
    add_sizes(writer, run);
    add_syncs(writer, run);
    add_to_chunk(writer, run);
    writer->count += run->count;
    writer->duration += (int64_t)run->duration * run->count;
}

/* The step is negative where the decode times fall. */
static void correct_last_duration(struct table_writer *writer, int64_t step)
{
    struct time_writer *times = &writer->durations;
    writer->duration += step - times->value;
    if (step == times->value)
        return;
    times->count--;
    if (times->count == 0 && times->entries.size) {
        struct cursor entries = buffer_cursor(&times->entries);
        struct cursor last = cursor_take_last(&entries, 8);
        times->count = cursor_be32(&last);
        times->value = cursor_be32(&last);
        times->entries.size = entries.left;
    }
    add_times(times, (uint32_t)step, 1);
}

bool table_writer_add_packet(struct table_writer *writer, const struct packet *packet,
                             struct error *err)
{
    if (writer->count == 0)
        writer->first_dts = packet->dts;
    int64_t last_start = writer->duration - writer->durations.value;
    int128 step = (int128)packet->dts - writer->first_dts - last_start;
    int128 shift = (int128)packet->pts - packet->dts;
    if (step < -LARGEST_STEP_BACK || step > LONGEST_DURATION || shift < INT32_MIN ||
        shift > INT32_MAX || packet->size > INT32_MAX || writer->count >= INT32_MAX)
        return error_set(err, EREFUSED, "the times or the size of sample %lld don't fit an MP4",
                         (long long)writer->count);
    if (writer->count)
        correct_last_duration(writer, (int64_t)step);
    struct sample_run run = {.position = packet->offset,
                             .size = (uint32_t)packet->size,
                             .count = 1,
                             .duration = (uint32_t)clamp64(packet->duration, 0, LONGEST_DURATION),
                             .shift = (int32_t)shift,
                             .description = (uint16_t)packet->codec,
                             .sync = packet->sync};
    table_writer_add(writer, &run);
    return true;
}

static void move_entries(struct buffer *entries, struct buffer *out)
{
    buffer_put(out, entries->data, entries->size);
    out->failed |= entries->failed;
    buffer_free(entries);
}

static void write_table(const char *type, struct buffer *entries, size_t entry_size,
                        struct buffer *out)
{
    size_t mark = box_begin_full(out, type, 0, 0);
    buffer_put_be(out, entries->size / entry_size, 4);
    move_entries(entries, out);
    box_end(out, mark);
}

static struct range write_chunk_offsets(struct buffer *chunks, unsigned offset_size,
                                        struct buffer *out)
{
    size_t mark = box_begin_full(out, offset_size == 8 ? "co64" : "stco", 0, 0);
    buffer_put_be(out, chunks->size / 8, 4);
    int64_t start = (int64_t)out->size;
    for (struct cursor in = buffer_cursor(chunks); in.left;)
        buffer_put_be(out, cursor_be(&in, 8), offset_size);
    out->failed |= chunks->failed;
    buffer_free(chunks);
    box_end(out, mark);
    return (struct range){start, (int64_t)out->size};
}

static void write_sizes(struct table_writer *writer, bool may_be_common, struct buffer *out)
{
    bool common = may_be_common && !writer->sizes_differ && writer->first_size;
    size_t mark = box_begin_full(out, "stsz", 0, 0);
    buffer_put_be(out, common ? writer->first_size : 0, 4);
    buffer_put_be(out, (uint64_t)writer->count, 4);
    if (!common && !writer->sizes_differ)
        put_sizes(out, writer->first_size, writer->count);
    move_entries(&writer->sizes, out);
    box_end(out, mark);
}

struct range table_writer_finish(struct table_writer *writer, struct table_format format,
                                 struct buffer *out)
{
    if (!format.offset_size)
        format.offset_size = writer->farthest_chunk > UINT32_MAX ? 8 : 4;
    end_time_entry(&writer->durations);
    write_table("stts", &writer->durations.entries, 8, out);
    if (writer->shifted) {
        end_time_entry(&writer->shifts);
        write_table("ctts", &writer->shifts.entries, 8, out);
    }
    if (writer->has_non_sync)
        write_table("stss", &writer->syncs, 4, out);
    end_chunk(writer);
    write_table("stsc", &writer->chunk_runs, CHUNK_RUN_SIZE, out);
    struct range offsets = write_chunk_offsets(&writer->chunks, format.offset_size, out);
    write_sizes(writer, format.common_size, out);
    table_writer_free(writer);
    return offsets;
}

size_t table_writer_cost(const struct table_writer *writer)
{
    return writer->durations.entries.capacity + writer->shifts.entries.capacity +
           writer->sizes.capacity + writer->syncs.capacity + writer->chunk_runs.capacity +
           writer->chunks.capacity;
}

void table_writer_free(struct table_writer *writer)
{
    buffer_free(&writer->durations.entries);
    buffer_free(&writer->shifts.entries);
    buffer_free(&writer->sizes);
    buffer_free(&writer->syncs);
    buffer_free(&writer->chunk_runs);
    buffer_free(&writer->chunks);
    *writer = (struct table_writer){0};
}
