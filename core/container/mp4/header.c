#include "core/container/mp4/header.h"

#include "core/container/mp4/box.h"

/* Past this much payload, offsets might not fit 32 bits once the header stands in front. */
#define LARGE_PAYLOAD (GIB(4) - GIB(1))

struct header_writer {
    struct buffer *out;
    const struct cut_movie *cut;
    struct table_writer *tables;          /* of each track; NULL: they are made of its runs */
    const struct table_outline *outlines; /* or these stand for them, and `outline` is written */
    struct header_outline *outline;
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

/* Ends a box that may have gaps in it. */
static void end_parent(struct header_writer *writer, size_t mark)
{
    int64_t size = (int64_t)(writer->out->size - mark);
    for (size_t i = 0; writer->outline && i < writer->outline->gap_count; i++)
        if (writer->outline->gaps[i].at > mark)
            size += writer->outline->gaps[i].size;
    buffer_patch_be(writer->out, mark, (uint64_t)size, 4);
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

static void put_description(struct buffer *out, const struct description *description)
{
    size_t start = out->size;
    buffer_put(out, description->entry.data, description->entry.left);
    box_end(out, start);
    buffer_patch_be(out, start + 14, 1, 2); /* our only data reference */
}

static void write_all_descriptions(struct buffer *out, const struct movie_track *track)
{
    size_t mark = begin_table(out, "stsd", track->stsd_version);
    for (int i = 0; i < track->description_count; i++)
        put_description(out, &track->descriptions[i]);
    end_table(out, mark, track->description_count);
}

/* Writes the descriptions that the runs use, and adds the runs to the table by those numbers. */
static void take_runs(struct header_writer *writer, const struct cut_track *track,
                      struct table_writer *table)
{
    size_t mark = begin_table(writer->out, "stsd", track->from->stsd_version);
    uint16_t count = 0;
    memset(writer->numbers, 0, (size_t)track->from->description_count * sizeof *writer->numbers);
    for (size_t i = 0; i < track->count; i++) {
        struct sample_run run = track->runs[i];
        if (!writer->numbers[run.description]) {
            writer->numbers[run.description] = ++count;
            put_description(writer->out, &track->from->descriptions[run.description]);
        }
        run.description = writer->numbers[run.description] - 1;
        table_writer_add(table, &run);
    }
    end_table(writer->out, mark, count);
}

static void write_tables(struct header_writer *writer, size_t number)
{
    const struct cut_track *track = &writer->cut->tracks[number];
    struct table_writer of_runs = {0};
    struct table_writer *table = writer->tables ? &writer->tables[number] : &of_runs;
    struct table_format format = {.offset_size = writer->offset_size};
    size_t mark = box_begin(writer->out, "stbl");
    if (writer->tables) {
        write_all_descriptions(writer->out, track->from);
        /* A common size of 1 would be read as QuickTime's stand-in. */
        format.common_size = table->first_size > 1;
    } else {
        take_runs(writer, track, table);
        format.common_size = number > 0 && track->from->samples.common_size;
    }
    writer->offsets[number] = table_writer_finish(table, format, writer->out);
    box_end(writer->out, mark);
}

/* Writes the count of a table's entries, and leaves a gap for them. */
static void outline_table(struct header_writer *writer, size_t number, enum sample_table table,
                          const char *type)
{
    int64_t entries = writer->outlines[number].counts.entries[table];
    size_t mark = box_begin_full(writer->out, type, 0, 0);
    if (table == TABLE_SIZES)
        put32(writer->out, 0);
    put32(writer->out, entries);
    writer->outline->gaps[writer->outline->gap_count++] =
        (struct header_gap){.at = writer->out->size,
                            .track = number,
                            .table = table,
                            .size = entries * table_entry_size(table, writer->offset_size)};
    end_parent(writer, mark);
}

static void put_pair(struct buffer *out, const char *type, bool counted, int64_t first,
                     int64_t second)
{
    size_t mark = box_begin_full(out, type, 0, 0);
    if (counted)
        put32(out, 1);
    put32(out, first);
    put32(out, second);
    box_end(out, mark);
}

static void outline_tables(struct header_writer *writer, size_t number)
{
    struct buffer *out = writer->out;
    const struct movie_track *from = writer->cut->tracks[number].from;
    const struct table_outline *tables = &writer->outlines[number];
    int64_t count = tables->counts.entries[TABLE_SIZES];
    size_t stbl = box_begin(out, "stbl");
    size_t mark = begin_table(out, "stsd", from->stsd_version);
    for (size_t i = 0; i < tables->description_count; i++)
        put_description(out, &from->descriptions[tables->descriptions[i]]);
    end_table(out, mark, (int64_t)tables->description_count);

    /* FFmpeg reads PCM by the chunk only if stts has one entry. */
    if (tables->durations_differ)
        outline_table(writer, number, TABLE_DURATIONS, "stts");
    else
        put_pair(out, "stts", true, count, tables->first_duration);
    if (tables->shifted)
        outline_table(writer, number, TABLE_SHIFTS, "ctts");
    if (tables->counts.entries[TABLE_SYNCS] < count)
        outline_table(writer, number, TABLE_SYNCS, "stss");
    outline_table(writer, number, TABLE_CHUNK_RUNS, "stsc");
    outline_table(writer, number, TABLE_CHUNKS, writer->offset_size == 8 ? "co64" : "stco");
    if (number > 0 && from->samples.common_size)
        put_pair(out, "stsz", false, from->samples.common_size, count);
    else
        outline_table(writer, number, TABLE_SIZES, "stsz");
    end_parent(writer, stbl);
}

static int64_t media_duration(const struct header_writer *writer, size_t number)
{
    if (writer->outlines)
        return writer->outlines[number].duration;
    if (writer->tables)
        return max64(writer->tables[number].duration, 0);
    const struct cut_track *track = &writer->cut->tracks[number];
    int64_t duration = 0;
    for (size_t i = 0; i < track->count; i++)
        duration += (int64_t)track->runs[i].duration * track->runs[i].count;
    return duration;
}

/* If it is empty: `lead`, the identity matrix, and zeros. */
static void put_placement(struct buffer *out, struct cursor placement, struct cursor lead,
                          size_t zeros)
{
    static const uint32_t identity[] = {0x10000, 0, 0, 0, 0x10000, 0, 0, 0, 0x40000000};
    if (placement.left) {
        buffer_put(out, placement.data, placement.left);
        return;
    }
    buffer_put(out, lead.data, lead.left);
    for (size_t i = 0; i < COUNT_OF(identity); i++)
        put32(out, identity[i]);
    buffer_put_zeros(out, zeros);
}

static void write_media(struct header_writer *writer, size_t number)
{
    static const char sound_header[] = "\0\0\0\x10smhd\0\0\0\0\0\0\0\0";
    static const char video_header[] = "\0\0\0\x14vmhd\0\0\0\1\0\0\0\0\0\0\0\0";
    static const char this_file[] = "\0\0\0\x24"
                                    "dinf\0\0\0\x1c"
                                    "dref\0\0\0\0\0\0\0\1"
                                    "\0\0\0\x0curl \0\0\0\1";
    struct buffer *out = writer->out;
    const struct cut_track *track = &writer->cut->tracks[number];
    bool visual = number == 0;
    int64_t duration = media_duration(writer, number);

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
    if (writer->outlines)
        outline_tables(writer, number);
    else
        write_tables(writer, number);
    end_parent(writer, mark);
    end_parent(writer, mdia);
}

static void put_edit(struct buffer *out, int64_t duration, int64_t start, unsigned width)
{
    buffer_put_be(out, (uint64_t)duration, width);
    buffer_put_be(out, (uint64_t)start, width);
    put32(out, 0x10000);
}

static void write_edits(const struct header_writer *writer, const struct cut_track *track,
                        unsigned width)
{
    struct buffer *out = writer->out;
    int64_t timescale = writer->cut->timescale;
    int later_count = writer->tables ? track->from->later_edit_count : 0;
    if (later_count)
        width = 8;
    size_t edts = box_begin(out, "edts");
    size_t mark = begin_table(out, "elst", width == 8);
    if (track->delay)
        put_edit(out, track->delay, -1, width);
    if (track->edit_count == 0)
        put_edit(out, track->duration, track->start, width);
    for (size_t i = 0; i < track->edit_count; i++)
        put_edit(out, rescale(range_length(track->edits[i]), timescale, track->from->timescale),
                 track->start + track->edits[i].start - track->edits[0].start, width);
    for (int i = 0; i < later_count; i++) {
        struct range media = track->from->later_edits[i].media;
        put_edit(out, rescale(range_length(media), timescale, track->from->timescale), media.start,
                 width);
    }
    end_table(out, mark, max64((int64_t)track->edit_count, 1) + later_count + (track->delay != 0));
    box_end(out, edts);
}

static void write_track(struct header_writer *writer, size_t number)
{
    const struct cut_track *track = &writer->cut->tracks[number];
    struct buffer *out = writer->out;
    int64_t duration = track->delay + track->duration;
    int64_t last_start = track->start;
    if (track->edit_count)
        last_start += track->edits[track->edit_count - 1].start - track->edits[0].start;
    unsigned width = width_for(max64(duration, last_start));

    size_t trak = box_begin(out, "trak");
    size_t mark = begin_dated(out, "tkhd", width, 3);
    put32(out, (int64_t)number + 1);
    put32(out, 0);
    buffer_put_be(out, (uint64_t)duration, width);
    buffer_put_zeros(out, 8);
    const char *volume = number ? "\0\0\0\0\1\0\0\0" : "\0\0\0\0\0\0\0\0";
    put_placement(out, track->from->placement, cursor_of(volume, 8), 8);
    box_end(out, mark);

    if (!writer->tables || track->from->edited)
        write_edits(writer, track, width);
    write_media(writer, number);
    end_parent(writer, trak);
}

static void write_moov_body(struct header_writer *writer)
{
    static const uint8_t rate_and_volume[16] = {0, 1, 0, 0, 1};
    const struct cut_movie *cut = writer->cut;
    struct buffer *out = writer->out;
    int64_t duration = 0;
    for (size_t i = 0; i < cut->track_count; i++)
        duration = max64(duration, cut->tracks[i].delay + cut->tracks[i].duration);
    size_t mark = begin_dated(out, "mvhd", width_for(duration), 0);
    put32(out, cut->timescale);
    buffer_put_be(out, (uint64_t)duration, width_for(duration));
    put_placement(out, cut->from->placement, cursor_of(rate_and_volume, 16), 24);
    put32(out, (int64_t)cut->track_count + 1);
    box_end(out, mark);
    for (size_t i = 0; i < cut->track_count; i++)
        write_track(writer, i);
}

/* An edit of no duration has no end. */
static struct cut_track whole_track(const struct movie_track *track, int64_t movie_timescale)
{
    struct cut_track whole = {.from = track, .delay = track->delay, .start = track->start};
    if (track->edited && track->end != INT64_MAX)
        whole.duration =
            max64(rescale(track->end - track->start, movie_timescale, track->timescale), 1);
    return whole;
}

void header_write_tables(const struct movie *movie, struct table_writer tables[2],
                         struct buffer *out)
{
    struct cut_movie cut = {.from = movie, .timescale = movie->timescale};
    cut.tracks[cut.track_count++] = whole_track(&movie->video, movie->timescale);
    if (tables[1].count)
        cut.tracks[cut.track_count++] = whole_track(&movie->audio, movie->timescale);
    struct header_writer writer = {.out = out, .cut = &cut, .tables = tables};
    write_moov_body(&writer);
    table_writer_free(&tables[1]);
}

/* The offsets counted from the payload's start. */
static void move_offsets(struct header_writer *writer, struct range offsets)
{
    struct buffer *out = writer->out;
    for (int64_t at = offsets.start; at < offsets.end; at += writer->offset_size) {
        uint64_t position = cursor_peek_be(buffer_cursor(out), (uint64_t)at, writer->offset_size);
        buffer_patch_be(out, (size_t)at, position + out->size, writer->offset_size);
    }
}

static void write_header(struct header_writer *writer)
{
    static const char quicktime[] = "\0\0\0\x14"
                                    "ftypqt  \0\0\0\0qt  ";
    static const char iso[] = "\0\0\0\x1c"
                              "ftypisom\0\0\2\0isomiso2mp41";
    const struct cut_movie *cut = writer->cut;
    struct buffer *out = writer->out;
    assert(cut->track_count >= 1 && cut->track_count <= COUNT_OF(cut->tracks));
    bool large = cut->payload_size > LARGE_PAYLOAD;
    writer->offset_size = large ? 8 : 4;
    buffer_put(out, cut->from->quicktime ? quicktime : iso,
               (cut->from->quicktime ? sizeof quicktime : sizeof iso) - 1);

    size_t moov = box_begin(out, "moov");
    write_moov_body(writer);
    end_parent(writer, moov);

    put32(out, large ? 1 : cut->payload_size + 8);
    buffer_put_text(out, "mdat");
    if (large)
        buffer_put_be(out, (uint64_t)cut->payload_size + 16, 8);
}

void header_write_outline(const struct cut_movie *cut, const struct table_outline tables[2],
                          struct header_outline *out)
{
    struct header_writer writer = {
        .out = &out->bytes, .cut = cut, .outlines = tables, .outline = out};
    write_header(&writer);
    out->offset_size = writer.offset_size;
}

void header_write(const struct cut_movie *cut, struct buffer *out)
{
    struct header_writer writer = {.out = out, .cut = cut};
    write_header(&writer);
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
