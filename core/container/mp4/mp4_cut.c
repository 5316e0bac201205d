#include "core/container/mp4/mp4_cut.h"

#include "core/base/text.h"
#include "core/container/mp4/header.h"

#include <stdlib.h>

enum { GAP_WITNESSES = 32 };

/* A selected sample's times in the cut. */
struct timing {
    int64_t pts;
    bool selected;
};

/* The work of retiming: the source's samples from the selection's first to its last. */
struct retiming {
    struct sample *samples;
    struct timing *timings;
    int64_t *sorted; /* the new pts in presentation order, then where the last one ends */
    size_t count;
    struct range shown;
};

/* Gives each selected sample a pts of its own. The hidden ones after the end follow it without
 * gaps, for players that would stall at one. */
static void retime(const struct mp4_cut_request *request, struct retiming *work)
{
    const struct selection *selection = &request->selection;
    const struct order *order = request->order;
    int64_t end = min64(selection->last + order->reach + 1, order->samples->count);
    int64_t earliest = INT64_MIN, step = 1;
    for (int64_t rank = selection->floor; rank < end; rank++) {
        if (!selection_has_rank(order, selection, rank))
            continue;
        int64_t at = order_sample(order, rank) - selection->first;
        int64_t pts =
            rank < selection->wanted.end ? max64(work->samples[at].pts, earliest) : earliest;
        if (rank == selection->wanted.start)
            work->shown.start = pts;
        if (rank == selection->wanted.end - 1) {
            step = max64(order_end(order, rank) - pts, 1);
            work->shown.end = pts + step;
        }
        work->timings[at] = (struct timing){pts, true};
        work->sorted[work->count++] = pts;
        earliest = pts + step;
    }
    work->sorted[work->count] = earliest;
}

/* A demuxer starts at the last seek point that is not after the edit's start, and would skip the
 * samples before it that were selected for a reason. */
static bool is_seek_point(const struct mp4_cut_request *request, int64_t sample, int64_t *next_sync)
{
    const struct samples *samples = request->order->samples;
    bool sync = *next_sync < samples->sync_count && samples_sync(samples, *next_sync) == sample;
    *next_sync += sync;
    struct range wanted = request->selection.wanted;
    return sample == request->selection.first ||
           (sync && request->seekable && order_sample(request->order, sample) == sample &&
            sample > wanted.start && sample < wanted.end);
}

/* Decode times are the sorted pts, and all are shifted so that no offset is negative: some readers
 * get negative ones wrong. */
static bool fill_video(const struct mp4_cut_request *request, const struct retiming *work,
                       struct cut_track *track, struct error *err)
{
    const struct selection *selection = &request->selection;
    int64_t span = selection->last - selection->first + 1, shift = 0, next_sync = selection->sync;
    for (int64_t at = 0, place = 0; at < span; at++)
        if (work->timings[at].selected)
            shift = max64(shift, work->sorted[place++] - work->timings[at].pts);
    for (int64_t at = 0; at < span; at++) {
        bool sync = is_seek_point(request, selection->first + at, &next_sync);
        if (!work->timings[at].selected)
            continue;
        const int64_t *dts = &work->sorted[track->count];
        int64_t offset = work->timings[at].pts - dts[0] + shift;
        int64_t size = work->samples[at].size + (at ? 0 : (int64_t)request->prefix.left);
        if (offset > INT32_MAX || dts[1] - dts[0] > UINT32_MAX - 480000 || size > INT32_MAX)
            return error_set(err, EREFUSED, "the times or the size of sample %lld don't fit an MP4",
                             (long long)(selection->first + at));
        track->runs[track->count++] =
            (struct sample_run){.offset = work->samples[at].offset,
                                .size = (uint32_t)size,
                                .count = 1,
                                .duration = (uint32_t)(dts[1] - dts[0]),
                                .shift = (int32_t)offset,
                                .description = (uint16_t)work->samples[at].description,
                                .sync = sync};
    }
    track->start = work->shown.start - work->sorted[0] + shift;
    return true;
}

static bool cut_video(const struct mp4_cut_request *request, struct cut_movie *cut,
                      struct range *shown, struct error *err)
{
    const struct selection *selection = &request->selection;
    size_t span = (size_t)(selection->last - selection->first + 1);
    struct cut_track *track = &cut->tracks[cut->track_count++];
    *track = (struct cut_track){.from = &request->movie->video,
                                .runs = allocate(span, sizeof *track->runs, err)};
    struct retiming work = {.samples = allocate(span, sizeof *work.samples, err),
                            .timings = allocate(span, sizeof *work.timings, err),
                            .sorted = allocate(span + 1, sizeof *work.sorted, err)};
    bool ok = track->runs && work.samples && work.timings && work.sorted;
    for (int64_t i = 0; ok && i < min64(range_length(selection->wanted), LONGEST_REACH); i++)
        if (!selection_has_rank(request->order, selection, selection->wanted.start + i))
            ok = error_set(err, EDAMAGED, "a frame comes before the first keyframe");
    if (ok) {
        samples_get(request->order->samples, selection->first, (int64_t)span, work.samples);
        retime(request, &work);
        ok = fill_video(request, &work, track, err);
        track->duration = rescale(range_length(work.shown), cut->timescale, track->from->timescale);
        *shown = work.shown;
    }
    free(work.samples);
    free(work.timings);
    free(work.sorted);
    return ok;
}

/* The packets that an audio decoder needs before its output is right. */
static int64_t preroll_of(const struct description *description)
{
    return description_is_pcm(description) ? 0 : text_is(description->type, "Opus") ? 16 : 2;
}

/* How long a packet sounds. A muxer states a gap as a longer duration of the packet before it,
 * which shows against the packets that follow. */
static int64_t sounding_time(const struct samples *samples, int64_t packet)
{
    struct sample near[GAP_WITNESSES + 1];
    int64_t count = min64(GAP_WITNESSES + 1, samples->count - packet), usual = 0;
    samples_get(samples, packet, count, near);
    for (int64_t i = 1; i < count; i++)
        usual = max64(usual, near[i].duration);
    return count > 2 && near[0].duration > usual + usual / 2 ? usual : max64(near[0].duration, 0);
}

/* A decoder skips to the edit's start by counting what it has decoded, so the packets before
 * `heard` lose their gaps. */
static bool add_packets(struct cut_track *track, struct range packets, int64_t heard,
                        struct error *err)
{
    const struct samples *samples = &track->from->samples;
    for (size_t capacity = 0; packets.start < packets.end;) {
        if (!array_reserve(&track->runs, &capacity, track->count, sizeof *track->runs, err))
            return false;
        struct sample sample = samples_at(samples, packets.start);
        bool preroll = packets.start < heard;
        int64_t count = preroll ? 1 : min64(sample.alike, range_length(packets));
        int64_t duration =
            preroll ? sounding_time(samples, packets.start) : max64(sample.duration, 0);
        track->start += preroll ? duration : 0;
        track->runs[track->count++] =
            (struct sample_run){.offset = sample.offset,
                                .size = (uint32_t)sample.size,
                                .count = (uint32_t)count,
                                .duration = (uint32_t)duration,
                                .description = (uint16_t)sample.description,
                                .sync = true};
        packets.start += count;
    }
    return true;
}

/* Maps the video's `shown` times through both edit lists. Adds no track where there is silence. */
static bool cut_audio(const struct movie *movie, struct range shown, struct cut_movie *cut,
                      struct error *err)
{
    const struct movie_track *video = &movie->video, *audio = &movie->audio;
    const struct samples *samples = &audio->samples;
    int64_t start = rescale(shown.start - video->start, audio->timescale, video->timescale) +
                    rescale(video->delay - audio->delay, audio->timescale, movie->timescale) +
                    audio->start;
    int64_t end = start + rescale(range_length(shown), audio->timescale, video->timescale);
    struct range heard = {max64(start, audio->start),
                          min64(end, min64(samples->duration, audio->end))};
    int64_t first = max64(samples_from_time(samples, heard.start + 1) - 1, 0);
    struct sample packet = samples_at(samples, first);
    int64_t into = max64(heard.start - packet.dts, 0);
    if (into >= sounding_time(samples, first)) {
        heard.start = max64(heard.start, packet.dts + packet.duration);
        first++;
        into = 0;
    }
    if (heard.start >= heard.end || first == samples->count)
        return true;

    struct cut_track *track = &cut->tracks[cut->track_count++];
    *track = (struct cut_track){
        .from = audio,
        .delay = rescale(heard.start - start, cut->timescale, audio->timescale),
        .duration = max64(rescale(range_length(heard), cut->timescale, audio->timescale), 1),
        .start = into};
    struct range packets = {max64(first - preroll_of(audio->descriptions), 0),
                            max64(samples_from_time(samples, heard.end), first + 1)};
    return add_packets(track, packets, first, err);
}

static bool add_extent(struct mp4_cut *slice, bool made, int64_t from, int64_t size,
                       struct error *err)
{
    const struct extent *last = slice->count ? &slice->extents[slice->count - 1] : NULL;
    bool continues = last && !made && !last->made && last->from + slice->size - last->start == from;
    if (size && !continues) {
        if (!array_reserve(&slice->extents, &slice->capacity, slice->count, sizeof *slice->extents,
                           err))
            return false;
        slice->extents[slice->count++] = (struct extent){slice->size, from, made};
    }
    slice->size += size;
    return true;
}

/* Merges the tracks in the order of the source, so that a reader goes through that once. The first
 * extent is a stand-in for the header. */
static bool lay_out(struct cut_movie *cut, int64_t prefix_size, struct mp4_cut *out,
                    struct error *err)
{
    struct cut_track *video = &cut->tracks[0], *audio = &cut->tracks[1];
    bool ok = add_extent(out, true, 0, 1, err);
    for (size_t v = 0, a = 0; ok && (v < video->count || a < audio->count);) {
        bool is_video = a == audio->count ||
                        (v < video->count && video->runs[v].offset <= audio->runs[a].offset);
        int64_t made = is_video && v == 0 ? prefix_size : 0;
        struct sample_run *run = is_video ? &video->runs[v++] : &audio->runs[a++];
        run->position = out->size - 1;
        ok = add_extent(out, true, 0, made, err) &&
             add_extent(out, false, run->offset, (int64_t)run->size * run->count - made, err);
    }
    cut->payload_size = out->size - 1;
    return ok;
}

/* A coarser timescale than the video's rounds the edit, and so shows or hides a wrong frame. */
static int64_t common_timescale(int64_t video, int64_t audio)
{
    int64_t multiple = video / greatest_divisor(video, audio) * audio;
    return multiple <= INT32_MAX ? multiple : video;
}

bool mp4_cut_make(const struct mp4_cut_request *request, struct mp4_cut *out, struct error *err)
{
    *out = (struct mp4_cut){0};
    const struct movie *movie = request->movie;
    bool audio = request->audio && movie->audio.samples.count;
    struct cut_movie cut = {
        .from = movie,
        .timescale = common_timescale(movie->video.timescale, audio ? movie->audio.timescale : 1)};
    struct range shown;
    bool ok = cut_video(request, &cut, &shown, err) &&
              (!audio || cut_audio(movie, shown, &cut, err)) &&
              lay_out(&cut, (int64_t)request->prefix.left, out, err);
    if (ok) {
        header_write(&cut, &out->made);
        int64_t header_size = (int64_t)out->made.size;
        buffer_put(&out->made, request->prefix.data, request->prefix.left);
        for (size_t i = 1; i < out->count; i++) {
            out->extents[i].start += header_size - 1;
            out->extents[i].from += out->extents[i].made ? header_size : 0;
        }
        out->size += header_size - 1;
        ok = buffer_check(&out->made, err);
    }
    free(cut.tracks[0].runs);
    free(cut.tracks[1].runs);
    return ok;
}

void mp4_cut_free(struct mp4_cut *slice)
{
    buffer_free(&slice->made);
    free(slice->extents);
    *slice = (struct mp4_cut){0};
}
