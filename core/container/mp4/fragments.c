#include "core/container/mp4/fragments.h"

#include "core/base/text.h"
#include "core/container/mp4/box.h"
#include "core/container/mp4/header.h"

enum { VIDEO, AUDIO, OTHER };
enum {
    TFHD_BASE_OFFSET = 0x1,
    TFHD_DESCRIPTION = 0x2,
    TFHD_DURATION = 0x8,
    TFHD_SIZE = 0x10,
    TFHD_FLAGS = 0x20,
    TFHD_BASE_IS_MOOF = 0x20000,
};
enum {
    TRUN_OFFSET = 0x1,
    TRUN_FIRST_FLAGS = 0x4,
    TRUN_DURATIONS = 0x100,
    TRUN_SIZES = 0x200,
    TRUN_FLAGS = 0x400,
    TRUN_SHIFTS = 0x800,
    TRUN_COLUMNS = 0xf00,
};
enum { SAMPLE_NOT_SYNC = 0x10000, SAMPLE_DEPENDS = 0x1000000 };
enum { LEAST_SAMPLE_COST = 4 }; /* its size in the tables */
enum { AUDIO_RATE_AT = 32, LOWEST_STATED_RATE = 8000 };
#define LARGEST_VALUE (INT64_C(1) << 56) /* of a time or an offset */

/* What a traf says of all its samples, and how far its runs have come. */
struct track_fragment {
    int track;
    uint32_t description, duration, size, flags;
    int64_t base, offset, dts;
};

static const struct movie_track *track_of(const struct fragments *fragments, int track)
{
    return track == VIDEO ? &fragments->movie.video : &fragments->movie.audio;
}

static int track_with_id(const struct fragments *fragments, uint32_t id)
{
    if (id == fragments->movie.video.id)
        return VIDEO;
    const struct movie_track *audio = &fragments->movie.audio;
    return audio->description_count && id == audio->id ? AUDIO : OTHER;
}

/* A muxer may call many PCM samples one. They are taken apart, so that a clip can start at any. */
static int64_t split_pcm(const struct movie_track *audio, struct packet *packet)
{
    int64_t count = packet->duration;
    if (!description_is_pcm(audio->descriptions) || count < 2 || packet->size % count ||
        packet->size == count)
        return 1;
    packet->size /= count;
    packet->duration = 1;
    return count;
}

static bool fits_tables(const struct fragments *fragments, int track, const struct packet *packet,
                        int64_t count)
{
    int64_t before = fragments->tables[track].count;
    int64_t most = min64(fragments->is_uniform[track] ? INT32_MAX : fragments->most_samples,
                         fragments->file_size);
    return count <= most - before && packet->dts > -LARGEST_VALUE && packet->offset >= 0 &&
           packet->size > 0 && packet->duration >= (count > 1) &&
           packet->duration <= LONGEST_DURATION && packet->codec >= 0 &&
           packet->codec < track_of(fragments, track)->description_count &&
           packet->dts + (int128)count * packet->duration < LARGEST_VALUE &&
           (before == 0 || packet->dts > fragments->last_dts[track]);
}

/* `packet` has the times of the tables. */
static void put_samples(struct fragments *fragments, int track, struct packet packet, int64_t count)
{
    if (track == AUDIO)
        count *= split_pcm(&fragments->movie.audio, &packet);
    struct table_writer *table = &fragments->tables[track];
    if (table->count == 0)
        fragments->first_size[track] = packet.size;
    fragments->is_uniform[track] &= packet.size == fragments->first_size[track];
    struct error ignored;
    fragments->irregular |= !fits_tables(fragments, track, &packet, count);
    if (fragments->irregular)
        return;
    fragments->irregular = !table_writer_add_packet(table, &packet, &ignored);
    if (fragments->irregular)
        return;
    struct sample_run rest = {.position = packet.offset + packet.size,
                              .size = (uint32_t)packet.size,
                              .count = (uint32_t)count - 1,
                              .duration = (uint32_t)packet.duration,
                              .description = (uint16_t)packet.codec,
                              .sync = packet.sync};
    if (rest.count)
        table_writer_add(table, &rest);
    fragments->last_dts[track] = packet.dts + (count - 1) * packet.duration;
    if (track == VIDEO)
        fragments->least_shift = min64(fragments->least_shift, packet.pts - packet.dts);
}

/* Muxers misplace single packets. FFmpeg drops one that starts no later than the one before. */
static bool drop_if_overlapping(struct fragments *fragments, const struct packet *packet)
{
    int64_t kept = fragments->tables[AUDIO].count;
    int64_t back = fragments->last_dts[AUDIO] - packet->dts;
    if (back < 0 || back > fragments->audio_timescale || fragments->dropped >= kept)
        return false;
    fragments->dropped++;
    return true;
}

static void put_audio(struct fragments *fragments, struct packet packet, int64_t count)
{
    int64_t from = fragments->movie.audio.timescale, to = fragments->audio_timescale;
    int64_t step = from == to ? count : 1;
    for (int64_t done = 0; done < count && !fragments->irregular; done += step) {
        int64_t start = packet.dts + done * packet.duration;
        struct packet part = packet;
        part.offset += done * packet.size;
        part.pts = part.dts = rescale(start, to, from);
        part.duration = rescale(start + packet.duration, to, from) - part.dts;
        part.sync = true;
        if (step == 1 && drop_if_overlapping(fragments, &part))
            continue;
        put_samples(fragments, AUDIO, part, step);
    }
}

/* Adds `count` samples that lie back to back, and differ in nothing from `packet`. */
static void add_samples(struct fragments *fragments, int track, struct packet packet, int64_t count)
{
    fragments->next_dts[track] = packet.dts + count * packet.duration;
    int64_t whole = (fragments->file_size - packet.offset) / max64(packet.size, 1);
    if (fragments->cut_off[track])
        return;
    fragments->cut_off[track] = whole < count;
    if (whole < 1)
        return;
    if (track == AUDIO)
        put_audio(fragments, packet, min64(count, whole));
    else
        put_samples(fragments, VIDEO, packet, min64(count, whole));
}

static uint32_t take_if(struct cursor *in, bool present, uint32_t otherwise)
{
    return present ? cursor_be32(in) : otherwise;
}

static struct packet take_sample(struct cursor *trun, uint32_t columns, uint32_t usual_flags,
                                 const struct track_fragment *traf)
{
    struct packet packet = {.offset = traf->offset, .dts = traf->dts};
    packet.duration = take_if(trun, columns & TRUN_DURATIONS, traf->duration);
    packet.size = take_if(trun, columns & TRUN_SIZES, traf->size);
    uint32_t flags = take_if(trun, columns & TRUN_FLAGS, usual_flags);
    packet.pts = packet.dts + (int32_t)take_if(trun, columns & TRUN_SHIFTS, 0);
    packet.sync = !(flags & (SAMPLE_NOT_SYNC | SAMPLE_DEPENDS));
    packet.codec = (int)min64(traf->description, MOST_DESCRIPTIONS + 1) - 1;
    return packet;
}

static void add_run(struct fragments *fragments, struct cursor trun, struct track_fragment *traf)
{
    uint32_t columns = cursor_be32(&trun);
    int64_t count = cursor_be32(&trun);
    if (columns & TRUN_OFFSET)
        traf->offset = traf->base + (int32_t)cursor_be32(&trun);
    uint32_t first_flags = take_if(&trun, columns & TRUN_FIRST_FLAGS, traf->flags);
    for (int64_t done = 0, alike; done < count && !fragments->irregular; done += alike) {
        struct packet packet = take_sample(&trun, columns, done ? traf->flags : first_flags, traf);
        alike = done && !(columns & TRUN_COLUMNS) ? count - done : 1;
        int128 offset = traf->offset + (int128)alike * packet.size;
        int128 dts = traf->dts + (int128)alike * packet.duration;
        fragments->irregular = trun.failed || offset > LARGEST_VALUE || dts > LARGEST_VALUE;
        if (fragments->irregular)
            return;
        if (traf->track != OTHER)
            add_samples(fragments, traf->track, packet, alike);
        traf->offset = (int64_t)offset;
        traf->dts = (int64_t)dts;
    }
}

/* From its description on; a failed cursor if there is none. */
static struct cursor find_trex(struct cursor mvex, uint32_t id)
{
    for (struct box box; box_next(&mvex, &box);)
        if (text_is(box.type, "trex") && cursor_peek_be(box.body, 4, 4) == id)
            return cursor_at(box.body, 8);
    return (struct cursor){.failed = true};
}

/* `out->offset` comes as the end of the samples of the traf before. */
static bool read_tfhd(const struct fragments *fragments, int64_t moof_offset, struct cursor tfhd,
                      struct track_fragment *out)
{
    uint32_t fields = cursor_be32(&tfhd);
    uint32_t id = cursor_be32(&tfhd);
    struct cursor trex = find_trex(fragments->mvex, id);
    uint64_t base = (uint64_t)(fields & TFHD_BASE_IS_MOOF ? moof_offset : out->offset);
    if (fields & TFHD_BASE_OFFSET)
        base = cursor_be(&tfhd, 8);
    *out = (struct track_fragment){
        .track = track_with_id(fragments, id), .base = (int64_t)base, .offset = (int64_t)base};
    out->description = take_if(&tfhd, fields & TFHD_DESCRIPTION, cursor_be32(&trex));
    out->duration = take_if(&tfhd, fields & TFHD_DURATION, cursor_be32(&trex));
    out->size = take_if(&tfhd, fields & TFHD_SIZE, cursor_be32(&trex));
    out->flags = take_if(&tfhd, fields & TFHD_FLAGS, cursor_be32(&trex));
    return !tfhd.failed && !trex.failed && base < LARGEST_VALUE;
}

/* Without one, a track goes on where it was. */
static bool read_tfdt(const struct fragments *fragments, struct cursor tfdt,
                      struct track_fragment *out)
{
    if (out->track == OTHER)
        return true;
    if (tfdt.failed) {
        out->dts = fragments->next_dts[out->track];
        return true;
    }
    unsigned width = cursor_be32(&tfdt) >> 24 ? 8 : 4;
    out->dts = (int64_t)cursor_be(&tfdt, width);
    return !tfdt.failed && out->dts < LARGEST_VALUE && out->dts > -LARGEST_VALUE;
}

static void add_traf(struct fragments *fragments, int64_t moof_offset, struct cursor boxes,
                     struct track_fragment *traf)
{
    if (!read_tfhd(fragments, moof_offset, box_find(boxes, "tfhd"), traf))
        fragments->irregular = true;
    if (!read_tfdt(fragments, box_find(boxes, "tfdt"), traf))
        fragments->irregular = true;
    for (struct box box; !fragments->irregular && box_next(&boxes, &box);)
        if (text_is(box.type, "trun"))
            add_run(fragments, box.body, traf);
    fragments->irregular |= boxes.failed || boxes.left >= 8;
}

void fragments_add(struct fragments *fragments, int64_t offset, struct cursor moof)
{
    struct track_fragment traf = {.offset = offset};
    for (struct box box; !fragments->irregular && box_next(&moof, &box);)
        if (text_is(box.type, "traf"))
            add_traf(fragments, offset, box.body, &traf);
    fragments->irregular |= moof.failed || moof.left >= 8;
}

/* To the samples in the moov, FFmpeg does apply the edit list. */
static bool edit_shows(const struct movie_track *video, const struct packet *packet)
{
    if (!video->edited)
        return true;
    bool starts_there = packet->number > 0 || packet->pts == video->start;
    return starts_there && video->end != INT64_MAX && packet->pts >= video->start &&
           packet->pts < video->end;
}

static void add_moov_samples(struct fragments *fragments, int track)
{
    const struct movie_track *from = track_of(fragments, track);
    for (int64_t number = 0, alike; number < from->samples.count && !fragments->cut_off[track];
         number += alike) {
        struct packet packet = samples_at(&from->samples, number);
        alike = track == AUDIO ? samples_alike(&from->samples, number) : 1;
        fragments->irregular |= track == VIDEO && !edit_shows(from, &packet);
        if (fragments->irregular)
            return;
        add_samples(fragments, track, packet, alike);
    }
}

/* FFmpeg takes the start of an audio edit for a count of samples, so cuts need the sample rate as
 * their timescale. A description states that only in 16 bits, and for HE-AAC may state half. */
static int64_t timescale_for_cuts(const struct movie_track *audio)
{
    if (!audio->description_count)
        return 1;
    int64_t rate = (int64_t)cursor_peek_be(audio->descriptions->entry, AUDIO_RATE_AT, 2);
    bool agrees = rate < LOWEST_STATED_RATE || audio->timescale == 2 * rate ||
                  (audio->timescale & 0xffff) == rate;
    return agrees ? audio->timescale : rate;
}

bool fragments_begin(struct cursor moov, int64_t file_size, int64_t memory, struct fragments *out,
                     struct error *err)
{
    *out = (struct fragments){.mvex = box_find(moov, "mvex"),
                              .file_size = file_size,
                              .most_samples = min64(memory / LEAST_SAMPLE_COST, MOST_FRAMES)};
    /* The file may end even among the moov's own samples. */
    if (!movie_parse_header(moov, LARGEST_VALUE, &out->movie, err))
        return false;
    out->irregular = out->movie.video.later_edit_count || out->movie.audio.later_edit_count;
    out->audio_timescale = timescale_for_cuts(&out->movie.audio);
    out->is_uniform[AUDIO] = out->audio_timescale == out->movie.audio.timescale;
    add_moov_samples(out, VIDEO);
    add_moov_samples(out, AUDIO);
    return true;
}

size_t fragments_cost(const struct fragments *fragments)
{
    return table_writer_cost(&fragments->tables[VIDEO]) +
           table_writer_cost(&fragments->tables[AUDIO]);
}

/* What libavformat calls the time 0 of a track's tables. It moves the video's pts so far that none
 * is before its dts. */
static int64_t first_time(const struct fragments *fragments, int track)
{
    const struct movie_track *from = track_of(fragments, track);
    int64_t timescale = track == VIDEO ? from->timescale : fragments->audio_timescale;
    int64_t delay = rescale(from->delay, timescale, fragments->movie.timescale);
    int64_t start = rescale(from->start, timescale, from->timescale);
    int64_t shift = track == VIDEO ? fragments->least_shift : 0;
    return fragments->tables[track].first_dts - shift - start + delay;
}

/* The audio's edit alone says how the tracks meet, to the sample. */
static void align_audio(const struct fragments *fragments, struct movie *plain)
{
    struct movie_track *audio = &plain->audio;
    audio->timescale = fragments->audio_timescale;
    int64_t video = rescale(first_time(fragments, VIDEO), audio->timescale, plain->video.timescale);
    int64_t lead =
        clamp64(video - first_time(fragments, AUDIO), 1 - LARGEST_VALUE, LARGEST_VALUE - 1);
    plain->timescale = audio->timescale;
    audio->edited = true;
    audio->delay = max64(-lead, 0);
    audio->start = max64(lead, 0);
    audio->end = INT64_MAX;
}

void fragments_finish(struct fragments *fragments, struct buffer *moov, struct track_clock *clock)
{
    /* It doesn't move those of the samples in the moov. */
    bool torn = fragments->least_shift < 0 && fragments->movie.video.samples.count;
    fragments->irregular |= torn || fragments->tables[VIDEO].count == 0;
    if (fragments->irregular)
        return;
    *clock = (struct track_clock){.tick = 1, .base = first_time(fragments, VIDEO)};
    struct movie plain = fragments->movie;
    plain.video.edited = false;
    plain.video.delay = plain.video.start = 0;
    if (fragments->tables[AUDIO].count)
        align_audio(fragments, &plain);
    header_write_tables(&plain, fragments->tables, moov);
}

void fragments_free(struct fragments *fragments)
{
    table_writer_free(&fragments->tables[VIDEO]);
    table_writer_free(&fragments->tables[AUDIO]);
    movie_free(&fragments->movie);
}
