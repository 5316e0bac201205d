#include "core/container/mp4/mp4_cut.h"

#include "core/container/audio.h"
#include "core/container/mp4/header.h"
#include "core/container/mp4/relabel.h"
#include "core/container/mp4/sample_entry.h"

#include <stdlib.h>

enum { VIDEO, AUDIO, TRACKS };
/* A part's sections: its share of each table of each track, and then its payload. */
enum { PAYLOAD_SECTION = TRACKS * SAMPLE_TABLES, SECTIONS_A_PART };

/* It points into itself, so it must not be moved. */
struct cutting {
    const struct cut_request *request;
    struct cut_movie movie; /* its runs are those of one part */
    size_t capacities[TRACKS];
    struct movie from; /* the track's, but for the descriptions that are made here */
    struct description descriptions[TRACKS];
    struct buffer pcm_entry;
    struct audio_stretch stretch; /* of audio that is copied */
};

/* What comes before a part. */
struct part_note {
    int64_t payload;
    struct table_counts tracks[TRACKS];
};

struct notes {
    struct table_outline outlines[TRACKS];
    int64_t header_size;
    unsigned offset_size;
    struct part_note parts[]; /* with one more, for the end */
};

/* A coarser timescale than the video's rounds the edit, and so shows or hides a wrong frame. */
static int64_t common_timescale(int64_t video, int64_t audio)
{
    int64_t multiple = video / greatest_divisor(video, audio) * audio;
    return multiple <= INT32_MAX ? multiple : video;
}

static void describe_anew(struct movie_track *track, struct description *description,
                          struct cursor entry)
{
    description->entry = entry;
    track->descriptions = description;
    track->description_count = 1;
    track->stsd_version = 0;
}

static void add_video_track(struct cutting *cutting)
{
    const struct cut_request *request = cutting->request;
    struct movie_track *from = &cutting->from.video;
    if (request->description.left) {
        describe_anew(from, &cutting->descriptions[VIDEO], request->description);
        cutting->from.quicktime = true;
    }
    struct cut_movie *movie = &cutting->movie;
    movie->tracks[movie->track_count++] = (struct cut_track){
        .from = from,
        .duration = rescale(range_length(request->shown), movie->timescale, from->timescale),
        .start = request->shown.start - request->first_dts + request->lead,
        .edits = request->edits,
        .edit_count = request->edit_count};
}

/* Adds no track where there is silence. */
static void add_copied_track(struct cutting *cutting)
{
    const struct track *track = cutting->request->track;
    struct audio_stretch *stretch = &cutting->stretch;
    if (!audio_stretch_of(track, cutting->request->shown, stretch))
        return;
    int64_t start = stretch->into;
    for (int64_t packet = stretch->packets.start; packet < stretch->first; packet++)
        start += audio_sounding_time(track, packet);
    struct cut_movie *movie = &cutting->movie;
    int64_t timescale = audio_timescale(track);
    movie->tracks[movie->track_count++] = (struct cut_track){
        .from = &cutting->from.audio,
        .delay = rescale(stretch->heard.start - stretch->times.start, movie->timescale, timescale),
        .duration = max64(rescale(range_length(stretch->heard), movie->timescale, timescale), 1),
        .start = start};
}

static bool add_pcm_track(struct cutting *cutting, struct error *err)
{
    const struct cut_pcm *pcm = &cutting->request->pcm;
    if (pcm->samples > INT32_MAX)
        return error_set(err, EFBIG, "an MP4 can't count its %lld samples of sound; take a part",
                         (long long)pcm->samples);
    sample_entry_write_pcm(&pcm->format, &cutting->pcm_entry);
    struct movie_track *from = &cutting->from.audio;
    *from = (struct movie_track){.timescale = pcm->format.rate,
                                 .language = from->language,
                                 .samples.common_size = (uint32_t)audio_sample_size(&pcm->format)};
    describe_anew(from, &cutting->descriptions[AUDIO], buffer_cursor(&cutting->pcm_entry));
    struct cut_movie *movie = &cutting->movie;
    movie->tracks[movie->track_count++] = (struct cut_track){
        .from = from, .duration = rescale(pcm->samples, movie->timescale, from->timescale)};
    return buffer_check(&cutting->pcm_entry, err);
}

/* End it even if this fails. */
static bool cutting_begin(struct cutting *cutting, const struct cut_request *request,
                          struct error *err)
{
    assert(request->shown.start < request->shown.end);
    assert(!request->copy_audio || (!request->pcm.samples && request->edit_count == 1));
    *cutting = (struct cutting){.request = request, .from = *request->track->movie};
    int64_t audio_rate = 1;
    if (request->copy_audio)
        audio_rate = audio_timescale(request->track);
    else if (request->pcm.samples)
        audio_rate = request->pcm.format.rate;
    cutting->movie.from = &cutting->from;
    cutting->movie.timescale = common_timescale(cutting->from.video.timescale, audio_rate);
    add_video_track(cutting);
    if (request->copy_audio)
        add_copied_track(cutting);
    if (request->pcm.samples)
        return add_pcm_track(cutting, err);
    return true;
}

static void cutting_end(struct cutting *cutting)
{
    for (size_t i = 0; i < TRACKS; i++)
        free(cutting->movie.tracks[i].runs);
    buffer_free(&cutting->pcm_entry);
}

static bool add_run(struct cutting *cutting, size_t number, struct sample_run run,
                    struct error *err)
{
    struct cut_track *track = &cutting->movie.tracks[number];
    if (!array_reserve(&track->runs, &cutting->capacities[number], track->count, sizeof run, err))
        return false;
    track->runs[track->count++] = run;
    return true;
}

/* All pts are shifted so that no offset is negative: some readers get negative ones wrong. */
static bool add_video_runs(struct cutting *cutting, const struct cut_part *part, size_t prefix_size,
                           struct error *err)
{
    const struct cut_request *request = cutting->request;
    for (size_t i = 0; i < part->count; i++) {
        const struct packet *packet = &part->packets[i];
        int64_t shift = packet->pts - packet->dts + request->lead;
        int64_t size = packet->size + (i ? 0 : (int64_t)prefix_size);
        if (shift > INT32_MAX || packet->duration > LONGEST_DURATION || size > INT32_MAX)
            return error_set(err, EREFUSED, "the times or the size of sample %lld don't fit an MP4",
                             (long long)packet->number);
        struct sample_run run = {.offset = packet->offset,
                                 .size = (uint32_t)size,
                                 .count = 1,
                                 .duration = (uint32_t)packet->duration,
                                 .shift = (int32_t)shift,
                                 .description = (uint16_t)packet->codec,
                                 .sync = packet->sync};
        if (!add_run(cutting, VIDEO, run, err))
            return false;
    }
    return true;
}

/* Where the audio packets are divided between parts that meet at this time. */
static int64_t audio_border(const struct cutting *cutting, int64_t time)
{
    const struct cut_request *request = cutting->request;
    struct range packets = cutting->stretch.packets;
    if (time <= 0)
        return packets.start;
    if (time >= range_length(request->shown))
        return packets.end;
    const struct track *track = request->track;
    int64_t heard = audio_time_of(track, request->shown.start + time, audio_timescale(track));
    return clamp64(audio_packet_at(track, heard), packets.start, packets.end);
}

/* A decoder skips to the edit's start by counting what it has decoded, so the packets before the
 * first that is heard lose their gaps. */
static bool add_audio_runs(struct cutting *cutting, struct range times, struct error *err)
{
    const struct track *track = cutting->request->track;
    const struct samples *samples = &track->movie->audio.samples;
    struct range packets = {audio_border(cutting, times.start), audio_border(cutting, times.end)};
    while (packets.start < packets.end) {
        struct packet batch[64];
        int64_t count = samples->common_size ? 1 : min64(range_length(packets), COUNT_OF(batch));
        samples_get(samples, packets.start, count, batch);
        for (const struct packet *packet = batch; packet < batch + count; packet++) {
            struct sample_run run = {.offset = packet->offset,
                                     .size = (uint32_t)packet->size,
                                     .count = 1,
                                     .duration = (uint32_t)max64(packet->duration, 0),
                                     .description = (uint16_t)packet->codec,
                                     .sync = true};
            if (packet->number < cutting->stretch.first)
                run.duration = (uint32_t)audio_sounding_time(track, packet->number);
            else
                run.count = (uint32_t)min64(audio_packets_alike(track, packet->number),
                                            range_length(packets));
            if (!add_run(cutting, AUDIO, run, err))
                return false;
            packets.start += run.count;
        }
    }
    return true;
}

static bool add_pcm_runs(struct cutting *cutting, struct range times, struct error *err)
{
    const struct cut_request *request = cutting->request;
    int64_t size = audio_sample_size(&request->pcm.format);
    int64_t chunk = cut_pcm_chunk(&request->pcm);
    int64_t end = cut_pcm_border(request, times.end);
    for (int64_t at = cut_pcm_border(request, times.start); at < end; at += chunk) {
        struct sample_run run = {.offset = at * size,
                                 .size = (uint32_t)size,
                                 .count = (uint32_t)min64(chunk, end - at),
                                 .duration = 1,
                                 .sync = true};
        if (!add_run(cutting, AUDIO, run, err))
            return false;
    }
    return true;
}

/* Copied audio keeps the order of the source, so that a reader goes through that once. */
static bool goes_first(const struct cut_request *request, const struct packet *packet,
                       const struct sample_run *audio)
{
    if (request->copy_audio)
        return packet->offset <= audio->offset;
    int64_t border = cut_pcm_border(request, packet->dts - request->shown.start);
    return border * audio->size <= audio->offset;
}

/* Merges the tracks, and gives their runs positions from the start of the part's payload. */
static void interleave(struct cutting *cutting, const struct cut_part *part)
{
    struct cut_track *video = &cutting->movie.tracks[VIDEO], *audio = &cutting->movie.tracks[AUDIO];
    int64_t position = 0;
    for (size_t v = 0, a = 0; v < video->count || a < audio->count;) {
        bool is_video =
            a == audio->count ||
            (v < video->count && goes_first(cutting->request, &part->packets[v], &audio->runs[a]));
        struct sample_run *run = is_video ? &video->runs[v++] : &audio->runs[a++];
        run->position = position;
        position += (int64_t)run->size * run->count;
    }
    cutting->movie.payload_size = position;
}

static bool take_runs(struct cutting *cutting, size_t number, const struct cut_part *part,
                      struct error *err)
{
    const struct cut_request *request = cutting->request;
    for (size_t i = 0; i < TRACKS; i++)
        cutting->movie.tracks[i].count = 0;
    if (!add_video_runs(cutting, part, number ? 0 : request->prefix.left, err))
        return false;
    if (cutting->movie.track_count == 1)
        return true;
    struct range times = cut_part_times(request, number, part);
    if (request->copy_audio)
        return add_audio_runs(cutting, times, err);
    return add_pcm_runs(cutting, times, err);
}

/* Makes a packet of each hidden picture, which takes no time, and drops the palettes, since the
 * description has theirs. */
static bool split_packets(const struct track *track, struct cut_part *part, struct error *err)
{
    size_t count = part->count;
    for (size_t i = 0; i < part->count; i++)
        count += (size_t)track_parts(track, part->packets[i].number).hidden_count;
    struct packet *split = allocate(count, sizeof *split, err), *next = split;
    if (!split)
        return false;
    for (size_t i = 0; i < part->count; i++) {
        struct packet rest = part->packets[i];
        struct packet_parts parts = track_parts(track, rest.number);
        for (int hidden = 0; hidden < parts.hidden_count; hidden++, next++) {
            *next = rest;
            next->size = parts.hidden_sizes[hidden];
            next->duration = 0;
            rest.offset += next->size;
            rest.size -= next->size;
            rest.sync = false;
        }
        rest.size -= parts.palette_size;
        *next++ = rest;
    }
    free(part->packets);
    *part = (struct cut_part){split, count};
    return true;
}

/* Makes the movie's runs those of a part. */
static bool load_part(struct cutting *cutting, size_t number, struct error *err)
{
    const struct cut_request *request = cutting->request;
    struct cut_part part = {0};
    bool ok = request->get_part(request->context, number, &part, err);
    if (ok && request->description.left)
        ok = split_packets(request->track, &part, err);
    if (ok)
        ok = take_runs(cutting, number, &part, err);
    if (ok)
        interleave(cutting, &part);
    free(part.packets);
    return ok;
}

/* Of the part that is loaded. */
static void write_payload(const struct cutting *cutting, size_t number, struct extents *out)
{
    const struct cut_request *request = cutting->request;
    const struct cut_track *video = &cutting->movie.tracks[VIDEO];
    const struct cut_track *audio = &cutting->movie.tracks[AUDIO];
    for (size_t v = 0, a = 0; v < video->count || a < audio->count;) {
        bool is_video = a == audio->count ||
                        (v < video->count && video->runs[v].position < audio->runs[a].position);
        /* An empty sample has the position of the next one. */
        is_video |= v < video->count && video->runs[v].size == 0;
        size_t made = is_video && number == 0 && v == 0 ? request->prefix.left : 0;
        const struct sample_run *run = is_video ? &video->runs[v++] : &audio->runs[a++];
        if (made)
            buffer_put(&out->made, request->prefix.data, made);
        extents_add(out, is_video || request->copy_audio ? EXTENT_MEDIA : EXTENT_SOUND, run->offset,
                    (int64_t)run->size * run->count - (int64_t)made);
    }
}

static bool plan_whole(struct cutting *cutting, struct cut_plan *out, struct error *err)
{
    if (!load_part(cutting, 0, err))
        return false;
    header_write(&cutting->movie, &out->file.made);
    relabel_mpeg1(&out->file.made);
    write_payload(cutting, 0, &out->file);
    return cut_plan_add_fetches(out, &out->file, err);
}

/* Fills in the note that follows the part's. */
static bool survey_part(struct cutting *cutting, size_t number, struct cut_plan *plan,
                        struct error *err)
{
    if (!load_part(cutting, number, err))
        return false;
    struct notes *notes = plan->notes;
    struct part_note *next = &notes->parts[number + 1];
    *next = notes->parts[number];
    next->payload += cutting->movie.payload_size;
    for (size_t i = 0; i < cutting->movie.track_count; i++) {
        const struct cut_track *track = &cutting->movie.tracks[i];
        table_outline_add(&notes->outlines[i], track->runs, track->count);
        next->tracks[i] = notes->outlines[i].counts;
    }

    struct extents payload = {0};
    write_payload(cutting, number, &payload);
    bool ok = cut_plan_add_fetches(plan, &payload, err);
    extents_free(&payload);
    return ok;
}

static void add_table_sections(const struct notes *notes, size_t part_count,
                               const struct header_gap *gap, struct extents *out)
{
    int64_t entry_size = table_entry_size(gap->table, notes->offset_size);
    for (size_t part = 0; part < part_count; part++) {
        int64_t entries = notes->parts[part + 1].tracks[gap->track].entries[gap->table] -
                          notes->parts[part].tracks[gap->track].entries[gap->table];
        size_t section = part * SECTIONS_A_PART + gap->track * SAMPLE_TABLES + gap->table;
        extents_add(out, EXTENT_SECTION, (int64_t)section, entries * entry_size);
    }
}

static bool lay_out_sections(struct cutting *cutting, struct cut_plan *plan, struct error *err)
{
    struct notes *notes = plan->notes;
    size_t part_count = cutting->request->part_count;
    cutting->movie.payload_size = notes->parts[part_count].payload;
    struct header_outline header = {0};
    header_write_outline(&cutting->movie, notes->outlines, &header);
    relabel_mpeg1(&header.bytes);
    bool ok = buffer_check(&header.bytes, err);
    if (!ok)
        goto done;
    notes->offset_size = header.offset_size;
    size_t at = 0;
    for (const struct header_gap *gap = header.gaps; gap < header.gaps + header.gap_count; gap++) {
        buffer_put(&plan->file.made, header.bytes.data + at, gap->at - at);
        add_table_sections(notes, part_count, gap, &plan->file);
        at = gap->at;
    }
    buffer_put(&plan->file.made, header.bytes.data + at, header.bytes.size - at);
    notes->header_size = extents_size(&plan->file);
    for (size_t part = 0; part < part_count; part++)
        extents_add(&plan->file, EXTENT_SECTION, (int64_t)part * SECTIONS_A_PART + PAYLOAD_SECTION,
                    notes->parts[part + 1].payload - notes->parts[part].payload);
    ok = extents_finish(&plan->file, err);

done:
    buffer_free(&header.bytes);
    return ok;
}

static bool plan_in_parts(struct cutting *cutting, struct cut_plan *out, struct error *err)
{
    size_t part_count = cutting->request->part_count;
    out->notes_size = sizeof(struct notes) + (part_count + 1) * sizeof(struct part_note);
    out->notes = allocate(1, out->notes_size, err);
    if (!out->notes)
        return false;
    for (size_t number = 0; number < part_count; number++)
        if (!survey_part(cutting, number, out, err))
            return false;
    return lay_out_sections(cutting, out, err);
}

static bool plan(const struct cut_request *request, struct cut_plan *out, struct error *err)
{
    struct cutting cutting;
    bool ok = cutting_begin(&cutting, request, err);
    if (ok && request->part_count == 1)
        ok = plan_whole(&cutting, out, err);
    else if (ok)
        ok = plan_in_parts(&cutting, out, err);
    cutting_end(&cutting);
    return ok;
}

static bool write_section(struct cutting *cutting, const struct notes *notes, int64_t number,
                          struct extents *out, struct error *err)
{
    size_t part = (size_t)number / SECTIONS_A_PART, which = (size_t)number % SECTIONS_A_PART;
    if (!load_part(cutting, part, err))
        return false;
    if (which == PAYLOAD_SECTION) {
        write_payload(cutting, part, out);
        return true;
    }
    size_t track = which / SAMPLE_TABLES;
    struct table_place place = {.before = &notes->parts[part].tracks[track],
                                .payload_start = notes->header_size + notes->parts[part].payload,
                                .offset_size = notes->offset_size};
    const struct cut_track *its = &cutting->movie.tracks[track];
    table_outline_fill(&notes->outlines[track], its->runs, its->count,
                       (enum sample_table)(which % SAMPLE_TABLES), &place, &out->made);
    return true;
}

static bool section(const struct cut_request *request, const struct cut_plan *planned,
                    int64_t number, struct extents *out, struct error *err)
{
    struct cutting cutting;
    bool ok = cutting_begin(&cutting, request, err);
    if (ok)
        ok = write_section(&cutting, planned->notes, number, out, err);
    cutting_end(&cutting);
    return ok;
}

const struct cut_writer mp4_cut_writer = {plan, section};
