#include "core/container/mp4/header.h"

#include "core/container/mp4/box.h"

/* Past this much payload, offsets might not fit 32 bits once the header stands in front. */
#define LARGE_PAYLOAD (GIB(4) - GIB(1))

struct header_writer {
    struct buffer *out;
    const struct cut_movie *cut;
    unsigned offset_size;
    struct range offsets[2];             /* where each track's chunk offsets stand in `out` */
    uint16_t numbers[MOST_DESCRIPTIONS]; /* of the current track's descriptions; 0: unused */
};

static void put32(struct buffer *out, int64_t value)
{
    buffer_put_be(out, (uint64_t)value, 4);
}

/* Readers take these fields as signed, so version 1 starts at 2^31. */
static unsigned width_for(int64_t value)
{
    return value > INT32_MAX ? 8 : 4;
}

static size_t begin_dated(struct buffer *out, const char *type, unsigned width, unsigned flags)
{
    size_t mark = box_begin_full(out, type, width == 8, flags);
    buffer_put_zeros(out, 2 * (size_t)width);
    return mark;
}

static size_t begin_table(struct buffer *out, const char *type, unsigned version)
{
    size_t mark = box_begin_full(out, type, version, 0);
    put32(out, 0);
    return mark;
}

static void end_table(struct buffer *out, size_t mark, int64_t count)
{
    buffer_patch_be(out, mark + 12, (uint64_t)count, 4);
    box_end(out, mark);
}

static void write_descriptions(struct header_writer *writer, const struct cut_track *track)
{
    struct buffer *out = writer->out;
    size_t mark = begin_table(out, "stsd", track->from->stsd_version);
    uint16_t count = 0;
    memset(writer->numbers, 0, (size_t)track->from->description_count * sizeof *writer->numbers);
    for (size_t i = 0; i < track->count; i++) {
        uint16_t description = track->runs[i].description;
        if (writer->numbers[description])
            continue;
        writer->numbers[description] = ++count;
        struct cursor entry = track->from->descriptions[description].entry;
        size_t start = out->size;
        buffer_put(out, entry.data, entry.left);
        box_end(out, start);
        buffer_patch_be(out, start + 14, 1, 2); /* our only data reference */
    }
    end_table(out, mark, count);
}

static int64_t time_of(const struct sample_run *run, bool shift)
{
    return shift ? (int64_t)run->shift : (int64_t)run->duration;
}

static void write_times(struct buffer *out, const struct cut_track *track, bool shifts)
{
    size_t mark = begin_table(out, shifts ? "ctts" : "stts", 0);
    int64_t entries = 0;
    for (size_t i = 0; i < track->count; entries++) {
        int64_t value = time_of(&track->runs[i], shifts);
        int64_t count = 0;
        for (; i < track->count && time_of(&track->runs[i], shifts) == value; i++)
            count += track->runs[i].count;
        buffer_put_be(out, (uint64_t)count << 32 | (uint32_t)value, 8);
    }
    end_table(out, mark, entries);
}

/* Only video has samples that are not sync samples, and its runs are single samples. */
static void write_syncs(struct buffer *out, const struct cut_track *track)
{
    size_t mark = begin_table(out, "stss", 0);
    int64_t count = 0;
    for (size_t i = 0; i < track->count; i++)
        if (track->runs[i].sync) {
            put32(out, (int64_t)i + 1);
            count++;
        }
    end_table(out, mark, count);
}

/* Moves `*run` past one chunk, and returns the count of its samples. */
static int64_t take_chunk(const struct cut_track *track, size_t *run)
{
    const struct sample_run *first = &track->runs[*run];
    int64_t count = 0, position = first->position;
    for (; *run < track->count; ++*run) {
        const struct sample_run *next = &track->runs[*run];
        if (next->position != position || next->description != first->description)
            break;
        count += next->count;
        position += (int64_t)next->size * next->count;
    }
    return count;
}

static void write_chunks(struct header_writer *writer, const struct cut_track *track)
{
    struct buffer *out = writer->out;
    size_t mark = begin_table(out, "stsc", 0);
    int64_t chunks = 0, entries = 0, last_count = 0, last_number = 0;
    for (size_t run = 0; run < track->count; chunks++) {
        int64_t number = writer->numbers[track->runs[run].description];
        int64_t count = take_chunk(track, &run);
        if (count == last_count && number == last_number)
            continue;
        put32(out, chunks + 1);
        put32(out, count);
        put32(out, number);
        last_count = count;
        last_number = number;
        entries++;
    }
    end_table(out, mark, entries);
}

/* They count from the payload's start, until move_offsets. */
static void write_chunk_offsets(struct header_writer *writer, const struct cut_track *track)
{
    struct buffer *out = writer->out;
    size_t mark = begin_table(out, writer->offset_size == 8 ? "co64" : "stco", 0);
    struct range *offsets = &writer->offsets[track - writer->cut->tracks];
    offsets->start = (int64_t)out->size;
    int64_t chunks = 0;
    for (size_t run = 0; run < track->count; chunks++) {
        buffer_put_be(out, (uint64_t)track->runs[run].position, writer->offset_size);
        take_chunk(track, &run);
    }
    offsets->end = (int64_t)out->size;
    end_table(out, mark, chunks);
}

static void write_sizes(struct buffer *out, const struct cut_track *track, bool common,
                        int64_t count)
{
    size_t mark = box_begin_full(out, "stsz", 0, 0);
    put32(out, common ? track->runs[0].size : 0);
    put32(out, count);
    for (size_t i = 0; !common && i < track->count; i++)
        put32(out, track->runs[i].size);
    box_end(out, mark);
}

static void write_tables(struct header_writer *writer, const struct cut_track *track, bool visual)
{
    struct buffer *out = writer->out;
    int64_t count = 0;
    bool shifted = false, all_sync = true;
    for (size_t i = 0; i < track->count; i++) {
        count += track->runs[i].count;
        shifted |= track->runs[i].shift != 0;
        all_sync &= track->runs[i].sync;
    }
    size_t mark = box_begin(out, "stbl");
    write_descriptions(writer, track);
    write_times(out, track, false);
    if (shifted)
        write_times(out, track, true);
    if (!all_sync)
        write_syncs(out, track);
    write_chunks(writer, track);
    write_chunk_offsets(writer, track);
    write_sizes(out, track, !visual && track->from->samples.common_size, count);
    box_end(out, mark);
}

static void write_media(struct header_writer *writer, const struct cut_track *track, bool visual)
{
    static const char sound_header[] = "\0\0\0\x10smhd\0\0\0\0\0\0\0\0";
    static const char video_header[] = "\0\0\0\x14vmhd\0\0\0\1\0\0\0\0\0\0\0\0";
    static const char this_file[] = "\0\0\0\x24"
                                    "dinf\0\0\0\x1c"
                                    "dref\0\0\0\0\0\0\0\1"
                                    "\0\0\0\x0curl \0\0\0\1";
    struct buffer *out = writer->out;
    int64_t duration = 0;
    for (size_t i = 0; i < track->count; i++)
        duration += (int64_t)track->runs[i].duration * track->runs[i].count;

    size_t mdia = box_begin(out, "mdia");
    size_t mark = begin_dated(out, "mdhd", width_for(duration), 0);
    put32(out, track->from->timescale);
    buffer_put_be(out, (uint64_t)duration, width_for(duration));
    put32(out, (int64_t)track->from->language << 16);
    box_end(out, mark);

    mark = box_begin_full(out, "hdlr", 0, 0);
    buffer_put(out, writer->cut->from->quicktime ? "mhlr" : "\0\0\0\0", 4);
    buffer_put_text(out, visual ? "vide" : "soun");
    buffer_put_zeros(out, 13);
    box_end(out, mark);

    mark = box_begin(out, "minf");
    buffer_put(out, visual ? video_header : sound_header,
               (visual ? sizeof video_header : sizeof sound_header) - 1);
    buffer_put(out, this_file, sizeof this_file - 1);
    write_tables(writer, track, visual);
    box_end(out, mark);
    box_end(out, mdia);
}

static void put_edit(struct buffer *out, int64_t duration, int64_t start, unsigned width)
{
    buffer_put_be(out, (uint64_t)duration, width);
    buffer_put_be(out, (uint64_t)start, width);
    put32(out, 0x10000);
}

static void write_track(struct header_writer *writer, size_t number)
{
    const struct cut_track *track = &writer->cut->tracks[number];
    struct buffer *out = writer->out;
    int64_t duration = track->delay + track->duration;
    unsigned width = width_for(max64(duration, track->start));

    size_t trak = box_begin(out, "trak");
    size_t mark = begin_dated(out, "tkhd", width, 3);
    put32(out, (int64_t)number + 1);
    put32(out, 0);
    buffer_put_be(out, (uint64_t)duration, width);
    buffer_put_zeros(out, 8);
    buffer_put(out, track->from->placement.data, track->from->placement.left);
    box_end(out, mark);

    size_t edts = box_begin(out, "edts");
    mark = begin_table(out, "elst", width == 8);
    if (track->delay)
        put_edit(out, track->delay, -1, width);
    put_edit(out, track->duration, track->start, width);
    end_table(out, mark, track->delay ? 2 : 1);
    box_end(out, edts);

    write_media(writer, track, number == 0);
    box_end(out, trak);
}

static void move_offsets(struct header_writer *writer, struct range offsets)
{
    struct buffer *out = writer->out;
    for (int64_t at = offsets.start; at < offsets.end; at += writer->offset_size) {
        uint64_t position = cursor_peek_be(buffer_cursor(out), (uint64_t)at, writer->offset_size);
        buffer_patch_be(out, (size_t)at, position + out->size, writer->offset_size);
    }
}

void header_write(const struct cut_movie *cut, struct buffer *out)
{
    static const char quicktime[] = "\0\0\0\x14"
                                    "ftypqt  \0\0\0\0qt  ";
    static const char iso[] = "\0\0\0\x1c"
                              "ftypisom\0\0\2\0isomiso2mp41";
    assert(cut->track_count >= 1 && cut->track_count <= COUNT_OF(cut->tracks));
    bool large = cut->payload_size > LARGE_PAYLOAD;
    struct header_writer writer = {.out = out, .cut = cut, .offset_size = large ? 8 : 4};
    buffer_put(out, cut->from->quicktime ? quicktime : iso,
               (cut->from->quicktime ? sizeof quicktime : sizeof iso) - 1);

    int64_t duration = 0;
    for (size_t i = 0; i < cut->track_count; i++)
        duration = max64(duration, cut->tracks[i].delay + cut->tracks[i].duration);
    size_t moov = box_begin(out, "moov");
    size_t mark = begin_dated(out, "mvhd", width_for(duration), 0);
    put32(out, cut->timescale);
    buffer_put_be(out, (uint64_t)duration, width_for(duration));
    buffer_put(out, cut->from->placement.data, cut->from->placement.left);
    put32(out, (int64_t)cut->track_count + 1);
    box_end(out, mark);
    for (size_t i = 0; i < cut->track_count; i++)
        write_track(&writer, i);
    box_end(out, moov);

    put32(out, large ? 1 : cut->payload_size + 8);
    buffer_put_text(out, "mdat");
    if (large)
        buffer_put_be(out, (uint64_t)cut->payload_size + 16, 8);
    for (size_t i = 0; i < cut->track_count; i++)
        move_offsets(&writer, writer.offsets[i]);
}

void header_write_description(const struct movie *movie, int description, bool audio,
                              struct buffer *out)
{
    assert(description >= 0 && description < movie->video.description_count);
    assert(!audio || movie->audio.samples.count);
    struct sample_run runs[] = {
        {.size = 1, .count = 1, .duration = 1, .description = (uint16_t)description, .sync = true},
        {.size = 1, .count = 1, .duration = 1, .sync = true},
    };
    struct cut_movie cut = {
        .from = movie,
        .timescale = movie->video.timescale,
        .payload_size = 1,
        .tracks = {{.from = &movie->video, .runs = &runs[0], .count = 1, .duration = 1},
                   {.from = &movie->audio, .runs = &runs[1], .count = 1, .duration = 1}},
        .track_count = audio ? 2 : 1};
    header_write(&cut, out);
    buffer_put_zeros(out, 1);
}
