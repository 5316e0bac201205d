/* Many containers store no dts, so the tables have their own: the pts in order. */
#include "core/container/scan/scan_tables.h"

#include "core/container/mp4/box.h"
#include "core/container/mp4/header.h"
#include "core/container/mp4/mp4_track.h"
#include "core/container/scan/stored_parameters.h"

#include <stdlib.h>

enum { SOUND_ENTRY_SIZE = 36, BOX_HEADER_SIZE = 8 };

struct table_maker {
    struct scan_record *record;
    struct scan_tables *out;
    struct frame_times times;
    int64_t *sorted_pts;
    struct range shown; /* of those; an open end is INT64_MAX */

    struct movie movie; /* for header_write_tables */
    struct buffer entries[SCANNED_STREAMS];
    struct buffer placement; /* of a video that has no moov */
    AVCodecParameters *audio_codec;
    uint32_t pcm_size; /* of one sample of all channels, where the tables count those */

    /* While the packets pass: */
    struct table_writer writers[SCANNED_STREAMS];
    struct cursor facts[SCANNED_STREAMS];
    struct recorded_frame frame;
    struct recorded_audio audio;
    int64_t counts[SCANNED_STREAMS], sync_count;
    struct audio_clock audio_clock;
    int64_t audio_start, pcm_end;
};

static struct cursor facts_of(const struct table_maker *maker, enum scanned_stream which)
{
    return buffer_cursor(&maker->record->streams[which].facts);
}

static bool make_times(struct table_maker *maker, struct error *err)
{
    const struct record_summary *summary = &maker->record->summary;
    struct frame_times *times = &maker->times;
    times->count = summary->counts[SCANNED_VIDEO];
    times->audio_count = summary->counts[SCANNED_AUDIO];
    times->frames = allocate((size_t)times->count, sizeof *times->frames, err);
    times->audio = allocate((size_t)times->audio_count, sizeof *times->audio, err);
    if (!times->frames || !times->audio)
        return false;
    struct cursor frames = facts_of(maker, SCANNED_VIDEO), sounds = facts_of(maker, SCANNED_AUDIO);
    struct recorded_frame frame = {0};
    for (int64_t i = 0; i < times->count; i++) {
        record_take_frame(&frames, &frame);
        times->frames[i] = frame.facts;
    }
    struct recorded_audio audio = {0};
    for (int64_t i = 0; i < times->audio_count; i++) {
        record_take_audio(&sounds, &audio);
        times->audio[i] = audio.stamp;
    }
    if (frames.failed || sounds.failed || times->count < 1)
        return record_fail_damaged(err);
    return frame_times_make(&summary->timing, times, err);
}

static int compare_times(const void *a, const void *b)
{
    return compare64(*(const int64_t *)a, *(const int64_t *)b);
}

/* Frames are nearly in order, which sorting by insertion is quick for. */
static bool sort_times(struct table_maker *maker, struct error *err)
{
    enum { DEEPEST_INSERTION = 64 };
    int64_t count = maker->times.count;
    int64_t *sorted = allocate((size_t)count, sizeof *sorted, err);
    if (!sorted)
        return false;
    maker->sorted_pts = sorted;
    bool is_sorted = true;
    for (int64_t i = 0; i < count; i++) {
        int64_t pts = maker->times.frames[i].pts, at = i;
        for (; at > max64(i - DEEPEST_INSERTION, 0) && sorted[at - 1] > pts; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = pts;
        is_sorted = is_sorted && (at == 0 || sorted[at - 1] < pts);
    }
    if (!is_sorted)
        qsort(sorted, (size_t)count, sizeof *sorted, compare_times);
    return true;
}

/* A pts of the record as one of the tables. */
static int64_t table_time(const struct table_maker *maker, int64_t pts)
{
    return (pts - maker->sorted_pts[0]) * maker->record->summary.timing.time_base.num;
}

/* An edit that was meant for times in decode order may hide frames between shown ones. Then the
 * first run of shown frames is `shown`, and each other is a later edit. */
static bool split_shown(struct table_maker *maker, int64_t first, struct error *err)
{
    const struct frame_times *times = &maker->times;
    struct movie_track *video = &maker->movie.video;
    int64_t *sorted = maker->sorted_pts;
    bool *shown = allocate((size_t)times->count + 1, sizeof *shown, err);
    if (!shown)
        return false;
    for (int64_t i = 0, place; i < times->count; i++) {
        FIND_FIRST(place, 0, times->count, sorted[at] >= times->frames[i].pts);
        shown[place] = !times->frames[i].discard;
    }
    size_t capacity = 0;
    bool ok = true;
    for (int64_t start = first, end; ok && start < times->count; start = end + 1) {
        for (end = start; shown[end];)
            end++;
        if (end == start)
            continue;
        struct range run = {sorted[start], end < times->count
                                               ? sorted[end]
                                               : sorted[end - 1] + times->last_duration};
        if (start == first) {
            maker->shown = run;
            continue;
        }
        ok = array_reserve(&video->later_edits, &capacity, (size_t)video->later_edit_count,
                           sizeof *video->later_edits, err);
        if (ok)
            video->later_edits[video->later_edit_count++] =
                (struct edit){.media = {table_time(maker, run.start), table_time(maker, run.end)}};
    }
    free(shown);
    return ok;
}

/* Also learns what parts the frames have. */
static bool find_shown(struct table_maker *maker, struct error *err)
{
    const struct frame_times *times = &maker->times;
    struct scan_tables *out = maker->out;
    struct cursor facts = facts_of(maker, SCANNED_VIDEO);
    struct recorded_frame frame = {0};
    int64_t least = INT64_MAX, greatest = INT64_MIN, shown_count = 0;
    for (int64_t i = 0; i < times->count; i++) {
        record_take_frame(&facts, &frame);
        out->has_alpha |= frame.parts.alpha_size > 0;
        out->foreign_codec |= frame.parts.hidden_count || frame.parts.palette_size;
        maker->sync_count += times->frames[i].sync;
        if (frame.facts.discard)
            continue;
        least = min64(least, times->frames[i].pts);
        greatest = max64(greatest, times->frames[i].pts);
        shown_count++;
    }
    if (shown_count == 0 || maker->sync_count == 0)
        return error_set(err, EDAMAGED, "it has no keyframe, or shows no frame");
    int64_t first;
    FIND_FIRST(first, 0, times->count, maker->sorted_pts[at] >= least);
    int64_t end = first + shown_count;
    if (maker->sorted_pts[end - 1] != greatest)
        return split_shown(maker, first, err);
    maker->shown = (struct range){least, end < times->count ? maker->sorted_pts[end] : INT64_MAX};
    return true;
}

static bool put_placeholder(struct cursor parameters, bool visual, struct buffer *out,
                            struct error *err)
{
    AVCodecParameters *codec = stored_parameters_get(parameters, err);
    if (!codec)
        return false;
    size_t mark = box_begin(out, "gpfs");
    buffer_put_zeros(out, (visual ? VISUAL_ENTRY_SIZE : SOUND_ENTRY_SIZE) - BOX_HEADER_SIZE);
    if (visual) {
        buffer_patch_be(out, mark + VISUAL_WIDTH_AT, (uint64_t)codec->width, 2);
        buffer_patch_be(out, mark + VISUAL_WIDTH_AT + 2, (uint64_t)codec->height, 2);
    }
    box_end(out, mark);
    avcodec_parameters_free(&codec);
    return true;
}

/* Each moov has one track, and a movie needs video: so the audio's is parsed after the video's. */
static bool take_from_moov(struct table_maker *maker, enum scanned_stream which, struct cursor moov,
                           struct error *err)
{
    struct cursor videos = buffer_cursor(&maker->record->streams[SCANNED_VIDEO].descriptions);
    struct cursor video_moov = record_take_description(&videos).moov;
    struct buffer both = {0};
    if (which == SCANNED_AUDIO)
        buffer_put(&both, video_moov.data, video_moov.left);
    size_t start = both.size;
    buffer_put(&both, moov.data, moov.left);
    struct movie movie = {0};
    bool ok = buffer_check(&both, err);
    if (ok)
        ok = movie_parse(buffer_cursor(&both), INT64_MAX, &movie, err);
    const struct movie_track *from = which == SCANNED_VIDEO ? &movie.video : &movie.audio;
    if (ok && !from->description_count)
        ok = error_set(err, EREFUSED, "%s", movie.audio_problem ? movie.audio_problem : "no track");
    if (ok) {
        struct movie_track *to = which == SCANNED_VIDEO ? &maker->movie.video : &maker->movie.audio;
        struct cursor entry = from->descriptions->entry;
        buffer_put(&maker->entries[which], entry.data, entry.left);
        to->placement =
            cursor_of(moov.data + (from->placement.data - both.data - start), from->placement.left);
        to->language = from->language;
        to->stsd_version = from->stsd_version;
        maker->movie.quicktime = movie.quicktime;
        if (which == SCANNED_AUDIO && description_is_pcm(from->descriptions))
            maker->pcm_size = from->samples.common_size;
    }
    movie_free(&movie);
    buffer_free(&both);
    return ok;
}

static bool place_by_matrix(struct table_maker *maker, struct error *err)
{
    enum { LAYER_AND_VOLUME = 8, DIMENSIONS = 8 };
    const struct record_summary *summary = &maker->record->summary;
    if (!summary->has_matrix || maker->movie.video.placement.left)
        return true;
    buffer_put_zeros(&maker->placement, LAYER_AND_VOLUME);
    for (size_t i = 0; i < COUNT_OF(summary->matrix); i++)
        buffer_put_be(&maker->placement, (uint32_t)summary->matrix[i], 4);
    buffer_put_zeros(&maker->placement, DIMENSIONS);
    maker->movie.video.placement = buffer_cursor(&maker->placement);
    return buffer_check(&maker->placement, err);
}

static bool add_entry(struct table_maker *maker, enum scanned_stream which,
                      struct recorded_description description, struct error *err)
{
    if (description.moov.left)
        return take_from_moov(maker, which, description.moov, err);
    if (which == SCANNED_VIDEO)
        maker->out->foreign_codec = true;
    else
        maker->out->foreign_audio = true;
    return put_placeholder(description.parameters, which == SCANNED_VIDEO, &maker->entries[which],
                           err);
}

static bool describe(struct table_maker *maker, enum scanned_stream which,
                     struct movie_track *track, struct error *err)
{
    for (struct cursor all = buffer_cursor(&maker->record->streams[which].descriptions);
         all.left;) {
        if (!add_entry(maker, which, record_take_description(&all), err))
            return false;
        track->description_count++;
    }
    if (!buffer_check(&maker->entries[which], err))
        return false;
    track->descriptions =
        allocate((size_t)track->description_count, sizeof *track->descriptions, err);
    if (!track->descriptions)
        return false;
    struct cursor entries = buffer_cursor(&maker->entries[which]);
    struct box box;
    for (int i = 0; i < track->description_count && box_next(&entries, &box); i++)
        track->descriptions[i].entry = box.whole;
    return true;
}

static bool begin_audio(struct table_maker *maker, struct error *err)
{
    if (maker->times.audio_count == 0)
        return true;
    if (!describe(maker, SCANNED_AUDIO, &maker->movie.audio, err))
        return false;
    struct cursor all = buffer_cursor(&maker->record->streams[SCANNED_AUDIO].descriptions);
    maker->audio_codec = stored_parameters_get(record_take_description(&all).parameters, err);
    if (!maker->audio_codec)
        return false;
    const struct stream_timing *timing = &maker->record->summary.timing;
    int64_t rate = maker->audio_codec->sample_rate;
    if (rate <= 0)
        return record_fail_damaged(err);
    maker->movie.audio.timescale = rate;
    maker->audio_clock = (struct audio_clock){
        .codec = maker->audio_codec,
        .time_base = timing->audio_time_base,
        .origin = rescale(maker->shown.start, rate * timing->time_base.num, timing->time_base.den)};
    return true;
}

static bool begin_video(struct table_maker *maker, struct error *err)
{
    struct scan_tables *out = maker->out;
    bool has_parts = out->has_alpha || out->foreign_codec;
    if (has_parts) {
        out->parts_at = allocate((size_t)maker->times.count, sizeof *out->parts_at, err);
        if (!out->parts_at)
            return false;
        out->heap += (size_t)maker->times.count * sizeof *out->parts_at;
        record_put_parts(&out->parts, &(struct packet_parts){0});
    }
    out->sync_positions = allocate((size_t)maker->sync_count, sizeof *out->sync_positions, err);
    if (!out->sync_positions)
        return false;
    out->heap += (size_t)maker->sync_count * sizeof *out->sync_positions;
    maker->sync_count = 0;
    if (!describe(maker, SCANNED_VIDEO, &maker->movie.video, err))
        return false;
    return place_by_matrix(maker, err);
}

static bool parts_fit(const struct packet_parts *parts, int64_t size)
{
    int64_t sum = (int64_t)parts->alpha_size + parts->palette_size;
    for (int i = 0; i < parts->hidden_count; i++)
        sum += parts->hidden_sizes[i];
    return sum <= size && parts->alpha_size < size;
}

static bool add_frame(struct table_maker *maker, const struct mapped_packet *mapped, int64_t number,
                      struct error *err)
{
    struct scan_tables *out = maker->out;
    const struct recorded_frame *frame = &maker->frame;
    const struct frame_facts *facts = &maker->times.frames[number];
    record_take_frame(&maker->facts[SCANNED_VIDEO], &maker->frame);
    if (frame->codec < 0 || frame->codec >= maker->movie.video.description_count ||
        !parts_fit(&frame->parts, mapped->size))
        return record_fail_damaged(err);
    if (facts->sync)
        out->sync_positions[maker->sync_count++] = mapped->stored_at - frame->lead;
    if (!packet_parts_are_plain(&frame->parts)) {
        out->parts_at[number] = (uint32_t)out->parts.size;
        record_put_parts(&out->parts, &frame->parts);
    }
    /* The tables keep only the last packet's duration, which stands for the last frame shown. */
    struct packet packet = {.offset = mapped->offset,
                            .size = mapped->size - frame->parts.alpha_size,
                            .dts = table_time(maker, maker->sorted_pts[number]),
                            .pts = table_time(maker, facts->pts),
                            .duration = maker->times.last_duration *
                                        maker->record->summary.timing.time_base.num,
                            .codec = frame->codec,
                            .sync = facts->sync};
    if (table_writer_add_packet(&maker->writers[SCANNED_VIDEO], &packet, err))
        return true;
    return error_set(err, EREFUSED,
                     "near packet %lld, it pauses longer than MP4 can say; re-encode it with "
                     "gopfs pack --codec",
                     (long long)number);
}

/* The first sample's time says where any gap before it ends. A small step is only jitter, and
 * samples never overlap. */
static bool add_pcm(struct table_maker *maker, struct packet packet, struct error *err)
{
    enum { LEAST_GAPS_PER_SECOND = 50 };
    struct table_writer *writer = &maker->writers[SCANNED_AUDIO];
    int64_t count = packet.size / maker->pcm_size;
    if (count == 0)
        return true;
    if (writer->count &&
        packet.dts - maker->pcm_end < maker->movie.audio.timescale / LEAST_GAPS_PER_SECOND)
        packet.dts = maker->pcm_end;
    packet.pts = packet.dts;
    packet.size = maker->pcm_size;
    packet.duration = 1;
    if (!table_writer_add_packet(writer, &packet, err))
        return false;
    struct sample_run rest = {.position = packet.offset + packet.size,
                              .size = maker->pcm_size,
                              .count = (uint32_t)count - 1,
                              .duration = 1,
                              .sync = true};
    if (rest.count)
        table_writer_add(writer, &rest);
    maker->pcm_end = packet.dts + count;
    return true;
}

static bool add_audio(struct table_maker *maker, const struct mapped_packet *mapped, int64_t number,
                      struct error *err)
{
    record_take_audio(&maker->facts[SCANNED_AUDIO], &maker->audio);
    struct recorded_audio audio = maker->audio;
    audio.stamp = maker->times.audio[number];
    struct range times;
    if (!audio_times_place(&maker->audio_clock, &audio, &times))
        return true;
    struct table_writer *writer = &maker->writers[SCANNED_AUDIO];
    struct packet packet = {.offset = mapped->offset,
                            .size = mapped->size,
                            .dts = times.start,
                            .pts = times.start,
                            .duration = range_length(times),
                            .sync = true};
    if (maker->pcm_size)
        return add_pcm(maker, packet, err);
    return table_writer_add_packet(writer, &packet, err);
}

static bool add_packet(void *context, const struct mapped_packet *packet, struct error *err)
{
    struct table_maker *maker = context;
    int64_t number = maker->counts[packet->stream]++;
    if (number >= maker->record->summary.counts[packet->stream])
        return record_fail_damaged(err);
    if (packet->stream == SCANNED_VIDEO)
        return add_frame(maker, packet, number, err);
    return add_audio(maker, packet, number, err);
}

/* The movie's time starts with the first frame that is shown. */
static void set_edits(struct table_maker *maker)
{
    struct movie *movie = &maker->movie;
    struct movie_track *video = &movie->video, *audio = &movie->audio;
    video->timescale = maker->record->summary.timing.time_base.den;
    video->edited = true;
    video->start = table_time(maker, maker->shown.start);
    video->end = maker->shown.end == INT64_MAX ? INT64_MAX : table_time(maker, maker->shown.end);
    movie->timescale = video->timescale;
    const struct table_writer *writer = &maker->writers[SCANNED_AUDIO];
    if (writer->count == 0)
        return;
    int64_t factor = audio->timescale / greatest_divisor(video->timescale, audio->timescale);
    movie->timescale *= min64(factor, INT32_MAX / video->timescale);
    struct range audible = maker->audio_clock.audible;
    int64_t start = max64(max64(audible.start, writer->first_dts), 0);
    audio->edited = true;
    audio->delay = rescale(start, movie->timescale, audio->timescale);
    audio->start = start - writer->first_dts;
    audio->end = audible.end == INT64_MAX ? INT64_MAX : audible.end - writer->first_dts;
    audio->samples.common_size = maker->pcm_size;
}

static bool make_track(struct table_maker *maker, const struct region *video, struct source *file,
                       struct error *err)
{
    struct scan_record *record = maker->record;
    struct payload_parts parts = {.video = *video};
    if (record->summary.spill_size)
        parts.spill = (struct region){file, 0, record->summary.spill_size};
    for (int i = 0; i < SCANNED_STREAMS; i++) {
        parts.layouts[i] = record->summary.layouts[i];
        parts.recipes[i] = &record->streams[i].recipes;
        maker->facts[i] = facts_of(maker, (enum scanned_stream)i);
    }
    struct source *map = payload_map_new(&parts, add_packet, maker, err);
    if (!map)
        return false;
    if (memcmp(maker->counts, record->summary.counts, sizeof maker->counts) != 0) {
        source_release(map);
        return record_fail_damaged(err);
    }
    set_edits(maker);
    struct buffer moov = {0};
    header_write_tables(&maker->movie, maker->writers, &moov);
    maker->out->mp4 = mp4_track_of_tables(&moov, region_of(map), err);
    source_release(map);
    return maker->out->mp4 != NULL;
}

static bool make(struct table_maker *maker, const struct region *video, struct source *file,
                 struct error *err)
{
    if (!make_times(maker, err))
        return false;
    if (!sort_times(maker, err))
        return false;
    if (!find_shown(maker, err))
        return false;
    if (!begin_video(maker, err))
        return false;
    if (!begin_audio(maker, err))
        return false;
    if (!make_track(maker, video, file, err))
        return false;
    struct scan_tables *out = maker->out;
    out->clock = (struct track_clock){.tick = maker->record->summary.timing.time_base.num,
                                      .base = maker->sorted_pts[0]};
    out->foreign_audio = out->foreign_audio && out->mp4->has_audio;
    buffer_shrink(&out->parts);
    out->heap += out->parts.capacity;
    return buffer_check(&out->parts, err);
}

bool scan_tables_make(struct scan_record *record, const struct region *video, struct source *file,
                      struct scan_tables *out, struct error *err)
{
    *out = (struct scan_tables){0};
    struct table_maker maker = {.record = record, .out = out};
    bool ok = make(&maker, video, file, err);
    free(maker.times.frames);
    free(maker.times.audio);
    free(maker.sorted_pts);
    buffer_free(&maker.placement);
    free(maker.movie.video.descriptions);
    free(maker.movie.video.later_edits);
    free(maker.movie.audio.descriptions);
    audio_clock_free(&maker.audio_clock);
    avcodec_parameters_free(&maker.audio_codec);
    for (int i = 0; i < SCANNED_STREAMS; i++) {
        buffer_free(&maker.entries[i]);
        table_writer_free(&maker.writers[i]);
    }
    return ok;
}

void scan_tables_free(struct scan_tables *tables)
{
    track_free(tables->mp4);
    free(tables->sync_positions);
    free(tables->parts_at);
    buffer_free(&tables->parts);
}

struct packet_parts scan_tables_parts(const struct scan_tables *tables, int64_t packet)
{
    struct packet_parts parts = {0};
    if (tables->parts_at) {
        struct cursor in = cursor_at(buffer_cursor(&tables->parts), tables->parts_at[packet]);
        record_take_parts(&in, &parts);
    }
    return parts;
}
