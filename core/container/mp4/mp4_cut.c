#include "core/container/mp4/mp4_cut.h"

#include "core/base/text.h"
#include "core/container/mp4/header.h"

#include <stdlib.h>

enum { GAP_WITNESSES = 32, STAND_IN_SIZE = 1, SHRINK_STEP = 16384 };

static const struct packet *shrink(struct packet **packets, size_t count)
{
    struct packet *fewer = realloc(*packets, count * sizeof **packets);
    if (fewer)
        *packets = fewer;
    return *packets;
}

/* All pts are shifted so that no offset is negative: some readers get negative ones wrong. */
static bool add_video(const struct mp4_cut_request *request, struct cut_movie *movie,
                      struct error *err)
{
    const struct packet *packets = request->packets;
    int64_t shift = 0;
    for (size_t i = 0; i < request->count; i++)
        shift = max64(shift, packets[i].dts - packets[i].pts);

    const struct movie_track *from = &movie->from->video;
    struct cut_track *track = &movie->tracks[movie->track_count++];
    *track = (struct cut_track){
        .from = from,
        .runs = allocate(request->count, sizeof *track->runs, err),
        .count = request->count,
        .duration = rescale(range_length(request->shown), movie->timescale, from->timescale),
        .start = request->shown.start - packets[0].dts + shift};
    if (!track->runs)
        return false;
    for (size_t left = request->count; left > 0; left--) {
        if (request->spent && left % SHRINK_STEP == 0)
            packets = shrink(request->spent, left);
        size_t i = left - 1;
        const struct packet *packet = &packets[i];
        int64_t offset = packet->pts - packet->dts + shift;
        int64_t size = packet->size + (i ? 0 : (int64_t)request->prefix.left);
        if (offset > INT32_MAX || packet->duration > LONGEST_DURATION || size > INT32_MAX)
            return error_set(err, EREFUSED, "the times or the size of sample %lld don't fit an MP4",
                             (long long)packet->number);
        track->runs[i] = (struct sample_run){.offset = packet->offset,
                                             .size = (uint32_t)size,
                                             .count = 1,
                                             .duration = (uint32_t)packet->duration,
                                             .shift = (int32_t)offset,
                                             .description = (uint16_t)packet->codec,
                                             .sync = packet->sync};
    }
    return true;
}

/* The packets that an audio decoder needs before its output is right. */
static int64_t preroll_of(const struct description *description)
{
    if (description_is_pcm(description))
        return 0;
    return text_is(description->type, "Opus") ? 16 : 2;
}

/* How long a packet sounds. A muxer states a gap as a longer duration of the packet before it,
 * which shows against the packets that follow. */
static int64_t sounding_time(const struct samples *samples, int64_t packet)
{
    struct packet near[GAP_WITNESSES + 1];
    int64_t count = min64(GAP_WITNESSES + 1, samples->count - packet);
    samples_get(samples, packet, count, near);
    int64_t usual = 0;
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
        struct packet sample = samples_at(samples, packets.start);
        int64_t count = 1;
        int64_t duration = max64(sample.duration, 0);
        if (packets.start < heard) {
            duration = sounding_time(samples, packets.start);
            track->start += duration;
        } else {
            count = min64(samples_alike(samples, packets.start), range_length(packets));
        }
        track->runs[track->count++] = (struct sample_run){.offset = sample.offset,
                                                          .size = (uint32_t)sample.size,
                                                          .count = (uint32_t)count,
                                                          .duration = (uint32_t)duration,
                                                          .description = (uint16_t)sample.codec,
                                                          .sync = true};
        packets.start += count;
    }
    return true;
}

/* Maps the video's `shown` times through both edit lists. Adds no track where there is silence. */
static bool add_audio(struct range shown, struct cut_movie *cut, struct error *err)
{
    const struct movie *movie = cut->from;
    const struct movie_track *video = &movie->video, *audio = &movie->audio;
    const struct samples *samples = &audio->samples;
    int64_t start = rescale(shown.start - video->start, audio->timescale, video->timescale) +
                    rescale(video->delay - audio->delay, audio->timescale, movie->timescale) +
                    audio->start;
    int64_t end = start + rescale(range_length(shown), audio->timescale, video->timescale);
    struct range heard = {max64(start, audio->start),
                          min64(end, min64(samples->duration, audio->end))};
    int64_t first = max64(samples_from_time(samples, heard.start + 1) - 1, 0);
    struct packet packet = samples_at(samples, first);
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

static bool add_extent(struct mp4_cut *cut, bool made, int64_t from, int64_t size,
                       struct error *err)
{
    const struct extent *last = cut->count ? &cut->extents[cut->count - 1] : NULL;
    bool continues = last && !made && !last->made && last->from + cut->size - last->start == from;
    if (size && !continues) {
        if (!array_reserve(&cut->extents, &cut->capacity, cut->count, sizeof *cut->extents, err))
            return false;
        cut->extents[cut->count++] =
            (struct extent){.start = cut->size, .from = from, .made = made};
    }
    cut->size += size;
    return true;
}

/* Merges the tracks in the order of the source, so that a reader goes through that once. The first
 * extent is a stand-in for the header. */
static bool lay_out(struct cut_movie *movie, int64_t prefix_size, struct mp4_cut *out,
                    struct error *err)
{
    struct cut_track *video = &movie->tracks[0], *audio = &movie->tracks[1];
    if (!add_extent(out, true, 0, STAND_IN_SIZE, err))
        return false;
    for (size_t v = 0, a = 0; v < video->count || a < audio->count;) {
        bool is_video = a == audio->count ||
                        (v < video->count && video->runs[v].offset <= audio->runs[a].offset);
        int64_t made = is_video && v == 0 ? prefix_size : 0;
        struct sample_run *run = is_video ? &video->runs[v] : &audio->runs[a];
        v += is_video;
        a += !is_video;
        run->position = out->size - STAND_IN_SIZE;
        if (made) {
            if (!add_extent(out, true, 0, made, err))
                return false;
        }
        if (!add_extent(out, false, run->offset, (int64_t)run->size * run->count - made, err))
            return false;
    }
    movie->payload_size = out->size - STAND_IN_SIZE;
    return true;
}

/* Puts the header in the place of its stand-in. The prefix follows it in `made`. */
static bool put_header(const struct cut_movie *movie, struct cursor prefix, struct mp4_cut *out,
                       struct error *err)
{
    header_write(movie, &out->made);
    int64_t header_size = (int64_t)out->made.size;
    buffer_put(&out->made, prefix.data, prefix.left);
    for (size_t i = 1; i < out->count; i++) {
        out->extents[i].start += header_size - STAND_IN_SIZE;
        if (out->extents[i].made)
            out->extents[i].from += header_size;
    }
    out->size += header_size - STAND_IN_SIZE;
    return buffer_check(&out->made, err);
}

/* A coarser timescale than the video's rounds the edit, and so shows or hides a wrong frame. */
static int64_t common_timescale(int64_t video, int64_t audio)
{
    int64_t multiple = video / greatest_divisor(video, audio) * audio;
    return multiple <= INT32_MAX ? multiple : video;
}

static bool make(const struct mp4_cut_request *request, struct cut_movie *movie,
                 struct mp4_cut *out, struct error *err)
{
    const struct movie *from = movie->from;
    bool audio = request->audio && from->audio.samples.count;
    movie->timescale = common_timescale(from->video.timescale, audio ? from->audio.timescale : 1);
    if (!add_video(request, movie, err))
        return false;
    if (audio) {
        if (!add_audio(request->shown, movie, err))
            return false;
    }
    if (!lay_out(movie, (int64_t)request->prefix.left, out, err))
        return false;
    return put_header(movie, request->prefix, out, err);
}

bool mp4_cut_make(const struct mp4_cut_request *request, struct mp4_cut *out, struct error *err)
{
    assert(request->count > 0 && request->packets[0].sync);
    assert(request->shown.start < request->shown.end);
    *out = (struct mp4_cut){0};
    struct cut_movie movie = {.from = request->track->movie};
    bool ok = make(request, &movie, out, err);
    for (size_t i = 0; i < movie.track_count; i++)
        free(movie.tracks[i].runs);
    return ok;
}

void mp4_cut_free(struct mp4_cut *cut)
{
    buffer_free(&cut->made);
    free(cut->extents);
    *cut = (struct mp4_cut){0};
}
