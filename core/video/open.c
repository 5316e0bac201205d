/* Opens a video: its index, its moov, and a look at its first samples. */
#include "core/container/mp4/locate.h"
#include "core/video/copy.h"
#include "core/video/payload.h"
#include "core/video/presentation.h"

#include <stdlib.h>

/* A copy holds a descriptor. Charged this share of the budget, only so many stay open. */
enum { MOST_OPEN_COPIES = 256 };

struct opening {
    struct video *video;
    struct located located;
    struct window probe;
    bool lent; /* the video has taken over the latest window's bytes */
};

static void close_windows(struct opening *opening)
{
    if (opening->lent)
        opening->located.latest.bytes = (struct buffer){0};
    opening->lent = false;
    located_free(&opening->located);
}

/* The index tells where the first keyframe lies, so its head can come while the moov does. */
static bool fetch_part(struct request *req, void *context, int64_t part)
{
    struct opening *opening = context;
    const struct video *video = opening->video;
    const struct keyframes *index = video->stored && !video->map ? video->stored->keyframes : NULL;
    if (part == 0)
        return locate_moov(req, &video->media, index, &opening->located);
    struct keyframe first;
    if (!keyframes_get(req, index, 0, &first))
        return false;
    struct range head = {first.position, min64(first.position + HEAD_SIZE, video->media.length)};
    uint8_t *to = buffer_extend(&opening->probe.bytes, (size_t)range_length(head));
    opening->probe.start = head.start;
    return to ? region_read_metadata(req, &video->media, head, to) : error_memory(&req->error);
}

/* Leaves the movie without a video track if the file is no plain MP4. */
static bool read_movie(struct request *req, struct opening *opening)
{
    struct video *video = opening->video;
    close_windows(opening);
    struct parallel_loop loop = {video->stored && video->media.source->remote ? 2 : 1, 2, opening,
                                 fetch_part};
    if (!parallel_run(req, &loop))
        return false;
    struct cursor moov = opening->located.moov;
    if (moov.failed)
        return true;
    buffer_free(&video->moov);
    struct window *window = &opening->located.latest;
    if (moov.left > KIB(64) && window->bytes.size - moov.left < moov.left / 8) {
        /* A moov that is nearly all of its window is not worth copying. */
        video->moov = window->bytes;
        opening->lent = true;
    } else {
        buffer_put(&video->moov, moov.data, moov.left);
        buffer_shrink(&video->moov);
        moov = buffer_cursor(&video->moov);
    }
    return buffer_check(&video->moov, &req->error) &&
           movie_parse(moov, video->media.length, &video->movie, &req->error);
}

static bool read_copy(struct request *req, struct opening *opening)
{
    struct video *video = opening->video;
    buffer_clear(&opening->probe.bytes);
    if (!copy_open(req, video) || !read_movie(req, opening))
        return false;
    const struct samples *samples = video_samples(video);
    return (samples->count && samples->count == video->map->sample_count &&
            samples->sync_count == video->map->sync_count) ||
           error_set(&req->error, EREFUSED,
                     "its packets don't survive a stream copy; re-encode it with "
                     "`gopfs pack --codec h264`");
}

static struct cursor first_bytes(const struct opening *opening)
{
    const struct samples *samples = video_samples(opening->video);
    int64_t offset = samples_at(samples, samples_sync(samples, 0)).offset;
    return opening->probe.bytes.size && opening->probe.start == offset
               ? buffer_cursor(&opening->probe.bytes)
               : located_bytes(&opening->located, offset);
}

static bool open_index(struct request *req, struct video *video)
{
    if (video->place.index.length == 0)
        return true;
    if (!(video->stored = stored_index_open(req, &video->place)))
        return false;
    if (!video->stored->keyframes) {
        cache_release(video->stored);
        video->stored = NULL;
    }
    return true;
}

static bool fill(struct request *req, struct video *video)
{
    struct opening opening = {.video = video};
    const struct samples *samples = video_samples(video);
    bool ok = open_index(req, video) && read_movie(req, &opening) &&
              (samples->count || read_copy(req, &opening)) &&
              order_build(samples, &video->order, &req->error) &&
              survey(req, video, first_bytes(&opening));
    close_windows(&opening);
    buffer_free(&opening.probe.bytes);
    if (ok && video_nal(video, 0)->codec != NAL_NONE) {
        video->cached.cost += (size_t)samples->sync_count;
        ok = (video->sync_notes = allocate((size_t)samples->sync_count, 1, &req->error)) != NULL;
    }
    video->keyframes = video->stored ? video->stored->keyframes : &video->tables.base;
    return ok;
}

static void destroy(void *value)
{
    struct video *video = value;
    free(video->sync_notes);
    free(video->tables.chosen);
    free(video->failure);
    buffer_free(&video->x264_note);
    order_free(&video->order);
    movie_free(&video->movie);
    buffer_free(&video->moov);
    copy_close(video);
    cache_release(video->stored);
    source_release(video->place.bytes.source);
    free(video);
}

static bool identify(struct video *video, struct error *err)
{
    const struct region *bytes = &video->place.bytes;
    struct buffer name = {0};
    buffer_put(&name, &bytes->source->id, sizeof bytes->source->id);
    buffer_put_le(&name, (uint64_t)bytes->offset, 8);
    buffer_put_le(&name, (uint64_t)bytes->length, 8);
    bool ok = digest_of(&name, &video->id, err);
    buffer_free(&name);
    return ok;
}

/* A fault of the data is kept, so that a bad video is not read again for each of its files. */
static bool keep_failure(struct video *video, struct error *err)
{
    if (!error_is_permanent(err) || !(video->failure = allocate(1, sizeof *err, err)))
        return false;
    *video->failure = *err;
    video->cached.cost += sizeof *err;
    copy_close(video);
    return true;
}

static void *load(struct request *req, void *context)
{
    const struct video_location *place = context;
    struct video *video = allocate(1, sizeof *video, &req->error);
    if (!video)
        return NULL;
    video->place = *place;
    video->media = place->bytes;
    struct io *io = source_retain(place->bytes.source)->io;
    if (!identify(video, &req->error) || !(fill(req, video) || keep_failure(video, &req->error))) {
        destroy(video);
        return NULL;
    }
    video->cached.cost += sizeof *video + video->moov.capacity + video->movie.heap +
                          video->order.heap + video->tables.base.heap + video->x264_note.capacity;
    if (video->map)
        video->cached.cost += (size_t)(video->map->sync_count * (int64_t)sizeof(int64_t) +
                                       cache_limit(io->cache) / MOST_OPEN_COPIES);
    return video;
}

static struct cache_key key_of(const struct video_location *place)
{
    static const struct cache_kind kind = {CACHE_METADATA, load, destroy};
    return (struct cache_key){&kind,
                              place->bytes.source->id,
                              {place->bytes.offset, place->bytes.length, place->index.length}};
}

struct video *video_open_any(struct request *req, const struct video_location *place)
{
    struct cache_key key = key_of(place);
    struct video_location context = *place;
    return cache_get(req, place->bytes.source->io->cache, &key, &context);
}

static struct video *unless_failed(struct video *video, struct error *err)
{
    if (!video || !video->failure)
        return video;
    *err = *video->failure;
    cache_release(video);
    return NULL;
}

struct video *video_open(struct request *req, const struct video_location *place)
{
    return unless_failed(video_open_any(req, place), &req->error);
}

struct video *video_peek(const struct video_location *place)
{
    struct cache_key key = key_of(place);
    struct error ignored;
    return unless_failed(cache_peek(place->bytes.source->io->cache, &key), &ignored);
}

int64_t video_frame_count(const struct video *video)
{
    return range_length(video->shown);
}

void video_size(const struct video *video, int *width, int *height)
{
    *width = video->orientation.transpose ? video->height : video->width;
    *height = video->orientation.transpose ? video->width : video->height;
}
