#include "core/container/mp4/mp4_track.h"

#include "core/base/pool.h"
#include "core/base/text.h"
#include "core/container/mp4/box.h"
#include "core/container/mp4/fragment_read.h"
#include "core/container/mp4/header.h"
#include "core/container/mp4/locate.h"
#include "core/media/demux.h"

#include <stdlib.h>

struct mp4_track {
    struct track track;
    struct buffer moov; /* holds the bytes that the movie borrows, unless the caller does */
    struct movie movie;
    struct track_codec *codecs;
};

static const struct samples *samples_of(const struct track *track)
{
    return &((const struct mp4_track *)track)->movie.video.samples;
}

static void get_packets(const struct track *track, int64_t first, int64_t count, struct packet *out)
{
    samples_get(samples_of(track), first, count, out);
}

static void get_pts(const struct track *track, int64_t first, int64_t count, int64_t *out)
{
    samples_get_pts(samples_of(track), first, count, out);
}

static int64_t get_size(const struct track *track, int64_t packet)
{
    return samples_size(samples_of(track), packet);
}

static int64_t get_sync(const struct track *track, int64_t sync)
{
    return samples_sync(samples_of(track), sync);
}

static int64_t get_sync_before(const struct track *track, int64_t packet)
{
    return samples_sync_before(samples_of(track), packet);
}

static int64_t get_position(const struct track *track, int64_t sync)
{
    return samples_at(samples_of(track), get_sync(track, sync)).offset;
}

static struct range get_edit(const struct track *track)
{
    const struct movie_track *video = &track->movie->video;
    if (!video->edited)
        return (struct range){INT64_MIN, INT64_MAX};
    return (struct range){video->start, video->end};
}

static bool read_packet(struct request *req, const struct track *track,
                        const struct read_hint *hint, const struct packet *packet, int64_t size,
                        uint8_t *out)
{
    struct piece piece = {{packet->offset, packet->offset + size}, out};
    return track_read_media(req, track, hint, &piece, 1);
}

/* libavformat knows what sample descriptions mean, so it is shown a file with little else. */
static struct demux *demux_description(struct request *req, const struct movie *movie,
                                       int description, bool audio)
{
    struct buffer header = {0};
    struct demux *demux = NULL;
    header_write_description(movie, description, audio, &header);
    if (buffer_check(&header, &req->error))
        demux = demux_open_memory(req, buffer_cursor(&header), DEMUX_MP4);
    buffer_free(&header);
    return demux;
}

static AVCodecParameters *copy_parameters(const AVStream *stream, struct error *err)
{
    AVCodecParameters *copy = avcodec_parameters_alloc();
    if (!copy)
        goto fail;
    if (avcodec_parameters_copy(copy, stream->codecpar) < 0)
        goto fail;
    /* The container's aspect overrides the codec's. */
    if (stream->sample_aspect_ratio.num)
        copy->sample_aspect_ratio = stream->sample_aspect_ratio;
    return copy;

fail:
    avcodec_parameters_free(&copy);
    error_memory(err);
    return NULL;
}

static bool get_parameters(struct request *req, const struct track *track, int codec,
                           struct track_parameters *out)
{
    assert(codec >= 0 && codec < track->codec_count);
    struct demux *demux = demux_description(req, track->movie, codec, false);
    if (!demux)
        return false;
    struct error skew;
    out->skewed = !orientation_of(demux_display_matrix(demux->video), &out->orientation, &skew);
    out->codec = copy_parameters(demux->video, &req->error);
    demux_free(demux);
    return out->codec != NULL;
}

static AVCodecParameters *get_audio_parameters(struct request *req, const struct track *track)
{
    assert(track->has_audio);
    struct demux *demux = demux_description(req, track->movie, 0, true);
    if (!demux)
        return NULL;
    const AVStream *audio = demux->format->streams[demux->format->nb_streams - 1];
    AVCodecParameters *parameters = copy_parameters(audio, &req->error);
    demux_free(demux);
    return parameters;
}

static void destroy(struct track *track)
{
    struct mp4_track *mp4 = (struct mp4_track *)track;
    source_release(track->media.source);
    free(mp4->codecs);
    movie_free(&mp4->movie);
    buffer_free(&mp4->moov);
    free(mp4);
}

static const struct track_ops mp4_ops = {
    .packets = get_packets,
    .pts = get_pts,
    .size = get_size,
    .sync = get_sync,
    .sync_before = get_sync_before,
    .position = get_position,
    .edit = get_edit,
    .read = read_packet,
    .parameters = get_parameters,
    .audio_parameters = get_audio_parameters,
    .free = destroy,
};

/* Videos of one dataset differ in their bit rate box and in nothing else that a decoder sees. */
static bool digest_setup(const struct description *description, struct digest *out,
                         struct error *err)
{
    struct cursor entry = cursor_at(description->entry, 4);
    struct cursor fixed = cursor_take(&entry, VISUAL_ENTRY_SIZE - 4);
    struct buffer content = {0};
    buffer_put(&content, fixed.data, fixed.left);
    for (struct box box; box_next(&entry, &box);)
        if (!text_is(box.type, "btrt"))
            buffer_put(&content, box.whole.data, box.whole.left);
    bool ok = digest_of(&content, out, err);
    buffer_free(&content);
    return ok;
}

static bool describe_codecs(struct mp4_track *mp4, struct error *err)
{
    const struct movie_track *video = &mp4->movie.video;
    mp4->codecs = allocate((size_t)video->description_count, sizeof *mp4->codecs, err);
    if (!mp4->codecs)
        return false;
    for (int i = 0; i < video->description_count; i++) {
        const struct description *description = &video->descriptions[i];
        mp4->codecs[i] = (struct track_codec){
            .nal = description->nal,
            .width = (int)cursor_peek_be(description->entry, VISUAL_WIDTH_AT, 2),
            .height = (int)cursor_peek_be(description->entry, VISUAL_WIDTH_AT + 2, 2),
            /* Older codecs carry state in their packets. */
            .restartable = description->nal.codec != NAL_NONE ||
                           text_is(description->type, "av01") || text_is(description->type, "vp09"),
        };
        if (!digest_setup(description, &mp4->codecs[i].setup, err))
            return false;
    }
    return true;
}

static struct track_clock clock_of(const struct movie *movie)
{
    const struct movie_track *video = &movie->video;
    if (!video->edited)
        return (struct track_clock){.tick = 1};
    return (struct track_clock){.tick = 1,
                                .base = rescale(video->delay, video->timescale, movie->timescale),
                                .from_edit = true};
}

static void describe_track(struct mp4_track *mp4, const struct region *media)
{
    const struct movie *movie = &mp4->movie;
    const struct movie_track *video = &movie->video;
    mp4->track = (struct track){
        .ops = &mp4_ops,
        .cost = sizeof *mp4 + movie->heap + (size_t)video->description_count * sizeof *mp4->codecs,
        .count = video->samples.count,
        .sync_count = video->samples.sync_count,
        .timescale = video->timescale,
        .clock = clock_of(movie),
        .in_order = samples_have_steady_rate(&video->samples),
        .codecs = mp4->codecs,
        .codec_count = video->description_count,
        .media = *media,
        .plain_mp4 = true,
        .has_audio = movie->audio.samples.count > 0,
        /* Packets can't be cut where an edit is, so clips take decoded sound. */
        .foreign_audio = movie->audio.samples.count > 0 &&
                         (video->later_edit_count || movie->audio.later_edit_count),
        .audio_problem = movie->audio_problem,
        .audio_needs_scan = movie->audio_needs_scan,
        .movie = movie,
    };
    if (media->source)
        source_retain(media->source);
}

bool mp4_track_of_moov(struct cursor moov, const struct region *media, struct track **out,
                       struct error *err)
{
    *out = NULL;
    if (movie_is_fragmented(moov))
        return true;
    struct mp4_track *mp4 = allocate(1, sizeof *mp4, err);
    if (!mp4)
        return false;
    if (!movie_parse(moov, media->length, &mp4->movie, err))
        goto fail;
    if (!describe_codecs(mp4, err))
        goto fail;
    describe_track(mp4, media);
    *out = &mp4->track;
    return true;

fail:
    destroy(&mp4->track);
    return false;
}

static void take_over(struct track *track, struct buffer *moov)
{
    ((struct mp4_track *)track)->moov = *moov;
    track->cost += moov->capacity;
    *moov = (struct buffer){0};
}

struct track *mp4_track_of_tables(struct buffer *moov, const struct region *media,
                                  struct error *err)
{
    struct track *track = NULL;
    buffer_shrink(moov);
    if (!buffer_check(moov, err))
        goto done;
    if (!mp4_track_of_moov(buffer_cursor(moov), media, &track, err))
        goto done;
    if (!track) {
        error_format(err, EDAMAGED, "its tables announce fragments");
        goto done;
    }
    track->plain_mp4 = false;
    take_over(track, moov);

done:
    buffer_free(moov);
    return track;
}

struct mp4_opening {
    const struct region *bytes;
    const struct keyframes *index;
    struct located located;
    struct locate_window keyframe; /* the head of the index's first keyframe */
};

static bool read_first_keyframe(struct request *req, struct mp4_opening *opening)
{
    struct keyframe first;
    if (!keyframes_get(req, opening->index, 0, &first))
        return false;
    struct range head = {first.position,
                         min64(first.position + PACKET_HEAD_SIZE, opening->bytes->length)};
    opening->keyframe.start = head.start;
    uint8_t *to = buffer_extend(&opening->keyframe.bytes, (size_t)range_length(head));
    if (!to)
        return error_memory(&req->error);
    return region_read_range(req, opening->bytes, &hint_metadata, head, to);
}

static bool read_part(struct request *req, void *context, int64_t part)
{
    struct mp4_opening *opening = context;
    if (part == 0)
        return locate_moov(req, opening->bytes, opening->index, &opening->located);
    return read_first_keyframe(req, opening);
}

/* The index tells where the first keyframe lies, so its head can come while the moov does. */
static bool read_parts(struct request *req, struct mp4_opening *opening)
{
    bool both = opening->index && opening->bytes->source->remote &&
                !locate_brings_first_sample(opening->index);
    struct parallel_loop loop = {
        .count = both ? 2 : 1, .threads = 2, .context = opening, .work = read_part};
    return parallel_run(req, &loop);
}

static void put_first_bytes(const struct mp4_opening *opening, const struct track *track,
                            struct buffer *out)
{
    struct packet first = track_packet(track, track_sync(track, 0));
    struct cursor bytes = buffer_cursor(&opening->keyframe.bytes);
    if (bytes.left == 0 || opening->keyframe.start != first.offset)
        bytes = located_bytes(&opening->located, first.offset);
    buffer_put(out, bytes.data, (size_t)min64((int64_t)bytes.left, first.size));
}

/* A large moov that is nearly all of its window is not worth copying. */
static bool fills_window(const struct located *located)
{
    size_t size = located->moov.left;
    return size > KIB(64) && located->latest.bytes.size - size < size / 8;
}

static bool make_track(struct mp4_opening *opening, struct buffer *first_bytes, struct track **out,
                       struct error *err)
{
    struct cursor moov = opening->located.moov;
    struct buffer copy = {0};
    struct buffer *holder = &opening->located.latest.bytes;
    bool ok = false;
    if (!fills_window(&opening->located)) {
        buffer_put(&copy, moov.data, moov.left);
        buffer_shrink(&copy);
        moov = buffer_cursor(&copy);
        holder = &copy;
    }
    if (!buffer_check(&copy, err))
        goto done;
    ok = mp4_track_of_moov(moov, opening->bytes, out, err);
    if (!*out)
        goto done;
    put_first_bytes(opening, *out, first_bytes);
    take_over(*out, holder);

done:
    buffer_free(&copy);
    return ok;
}

/* The track takes over what the file's own moov says is wrong with its audio. */
static struct track *track_of_fragments(struct fragments *fragments, const struct region *bytes,
                                        struct buffer *moov, struct error *err)
{
    struct track *track = mp4_track_of_tables(moov, bytes, err);
    if (!track || track->audio_problem)
        return track;
    track->audio_problem = fragments->movie.audio_problem;
    ((struct mp4_track *)track)->movie.audio_problem = fragments->movie.audio_problem;
    fragments->movie.audio_problem = NULL;
    return track;
}

static bool join_fragments(struct request *req, const struct mp4_opening *opening,
                           struct buffer *first_bytes, struct track **out)
{
    const struct located *located = &opening->located;
    int64_t memory = opening->bytes->source->io->options.memory;
    struct fragments fragments;
    struct buffer moov = {0};
    struct track_clock clock;
    bool ok = false;
    if (!fragments_begin(located->moov, opening->bytes->length, memory, &fragments, &req->error))
        goto done;
    if (!fragment_read_all(req, opening->bytes, opening->index, located->moov_end, &fragments))
        goto done;
    fragments_finish(&fragments, &moov, &clock);
    if (!fragments.irregular)
        *out = track_of_fragments(&fragments, opening->bytes, &moov, &req->error);
    ok = fragments.irregular || *out;
    if (!*out)
        goto done;
    (*out)->clock = clock;
    put_first_bytes(opening, *out, first_bytes);

done:
    fragments_free(&fragments);
    return ok;
}

bool mp4_track_open(struct request *req, const struct region *bytes, const struct keyframes *index,
                    struct buffer *first_bytes, struct track **out)
{
    *out = NULL;
    struct mp4_opening opening = {.bytes = bytes, .index = index};
    bool ok = read_parts(req, &opening);
    if (ok && movie_is_fragmented(opening.located.moov))
        ok = join_fragments(req, &opening, first_bytes, out);
    else if (ok && !opening.located.moov.failed)
        ok = make_track(&opening, first_bytes, out, &req->error);
    located_free(&opening.located);
    buffer_free(&opening.keyframe.bytes);
    return ok;
}
