#include "core/video/open.h"

#include "core/container/track_open.h"
#include "core/pack/index.h"
#include "core/video/gops.h"
#include "core/video/open_video.h"
#include "core/video/packets.h"
#include "core/video/presentation.h"

#include <stdlib.h>

/* Its keyframes are those of `index` or of `video`. */
struct owned_gop_list {
    struct gop_list list;
    struct keyframes *index;
    struct video *video;
};

static void destroy_list(void *value)
{
    struct owned_gop_list *owned = value;
    keyframes_free(owned->index);
    cache_release(owned->video);
    free(owned);
}

static struct gop_list *get_list(struct request *req, const struct cache_kind *kind,
                                 struct video_location location)
{
    const struct region *bytes = &location.bytes;
    struct cache_key key = {.kind = kind,
                            .id = bytes->source->id,
                            .numbers = {bytes->offset, bytes->length, location.index.offset}};
    return cache_get(req, bytes->source->io->cache, &key, &location);
}

/* An index that we can't read is kept as a list without keyframes, so that it is reported once. */
static void *load_stored_list(struct request *req, void *context)
{
    const struct video_location *location = context;
    struct owned_gop_list *owned = allocate(1, sizeof *owned, &req->error);
    if (!owned)
        return NULL;
    owned->list.cached.cost = sizeof *owned;
    owned->index = index_open(req, &location->index, location->bytes.length);
    if (owned->index) {
        owned->list.keyframes = owned->index;
        owned->list.cached.cost += owned->index->heap;
        return owned;
    }
    if (req->error.code != EREFUSED) {
        free(owned);
        return NULL;
    }
    log_warning(&location->index.source->io->log, "%s: %s; using the sample tables instead",
                location->index.source->name, req->error.text);
    return owned;
}

/* Sets `*out` to NULL if there is no stored index that we can read. */
static bool open_stored_list(struct request *req, const struct video_location *location,
                             struct gop_list **out)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_stored_list, destroy_list};
    *out = NULL;
    if (location->index.length == 0)
        return true;
    struct gop_list *list = get_list(req, &kind, *location);
    if (!list)
        return false;
    if (list->keyframes)
        *out = list;
    else
        cache_release(list);
    return true;
}

/* The decoder goes by the SPS, but lets a container crop H.264 within the last macroblock. */
static void set_size(struct video_picture *picture, const struct track_codec *codec)
{
    const struct sps *sps = &codec->nal.sps;
    bool cropped = codec->nal.codec == NAL_H264 && divide_up(codec->width, 16) * 16 == sps->width &&
                   divide_up(codec->height, 16) * 16 == sps->height;
    bool coded = sps->width && !cropped;
    picture->width = coded ? sps->width : codec->width;
    picture->height = coded ? sps->height : codec->height;
}

static bool find_picture(struct request *req, struct video *video)
{
    const struct track *track = video->track;
    int codec = track_packet(track, order_packet(&video->order, video_display_index(video, 0))).codec;
    struct track_parameters parameters;
    if (!track->ops->parameters(req, track, codec, &parameters))
        return false;
    enum AVCodecID id = parameters.codec->codec_id;
    avcodec_parameters_free(&parameters.codec);
    video->picture = (struct video_picture){.codec = id ? avcodec_get_name(id) : "unknown",
                                            .orientation = parameters.orientation,
                                            .skewed = parameters.skewed};
    set_size(&video->picture, &track->codecs[codec]);
    return true;
}

static bool find_frames(struct request *req, struct video *video, const struct keyframes *stored)
{
    struct buffer first_bytes = {0};
    bool ok = false;
    video->track = track_open(req, &video->location.bytes, video->id, stored, &first_bytes);
    if (!video->track)
        goto done;
    if (!buffer_check(&first_bytes, &req->error))
        goto done;
    if (!order_build(video->track, &video->order, &req->error))
        goto done;
    ok = presentation_find_frames(req, video, buffer_cursor(&first_bytes));

done:
    buffer_free(&first_bytes);
    return ok;
}

static bool read_video(struct request *req, struct video *video)
{
    if (!open_stored_list(req, &video->location, &video->stored))
        return false;
    const struct keyframes *stored = video->stored ? video->stored->keyframes : NULL;
    if (!find_frames(req, video, stored))
        return false;
    if (!find_picture(req, video))
        return false;
    if (!presentation_test_order(req, video))
        return false;
    if (!gops_find(req, video, stored))
        return false;
    video->cached.cost +=
        video->track->cost + video->order.heap + video->syncs.base.heap + video->x264_note.capacity;
    video->cached.cost += video->edits.heap;
    if (video_nal(video, 0)->codec == NAL_NONE)
        return true;
    video->cached.cost += (size_t)video->track->sync_count;
    video->sync_notes = allocate((size_t)video->track->sync_count, 1, &req->error);
    return video->sync_notes != NULL;
}

static void close_track(struct video *video)
{
    buffer_free(&video->x264_note);
    edits_free(&video->edits);
    order_free(&video->order);
    track_free(video->track);
    video->track = NULL;
}

static void destroy(void *value)
{
    struct video *video = value;
    close_track(video);
    free(video->sync_notes);
    free(video->syncs.chosen);
    free(video->failure);
    cache_release(video->stored);
    source_release(video->location.bytes.source);
    free(video);
}

static bool make_id(const struct region *bytes, struct digest *out, struct error *err)
{
    struct buffer name = {0};
    buffer_put(&name, &bytes->source->id, sizeof bytes->source->id);
    buffer_put_le(&name, (uint64_t)bytes->offset, 8);
    buffer_put_le(&name, (uint64_t)bytes->length, 8);
    bool ok = digest_of(&name, out, err);
    buffer_free(&name);
    return ok;
}

/* A fault of the data is kept, so that a bad video is not read again for each of its files. */
static bool keep_failure(struct video *video, struct error *err)
{
    if (!error_is_permanent(err))
        return false;
    video->failure = allocate(1, sizeof *video->failure, err);
    if (!video->failure)
        return false;
    *video->failure = *err;
    video->cached.cost += sizeof *video->failure;
    close_track(video);
    return true;
}

static void *load(struct request *req, void *context)
{
    const struct video_location *location = context;
    struct video *video = allocate(1, sizeof *video, &req->error);
    if (!video)
        return NULL;
    video->cached.cost = sizeof *video;
    video->location = *location;
    source_retain(location->bytes.source);
    if (!make_id(&location->bytes, &video->id, &req->error))
        goto fail;
    if (read_video(req, video))
        return video;
    if (keep_failure(video, &req->error))
        return video;

fail:
    destroy(video);
    return NULL;
}

static struct cache_key key_of(const struct video_location *location)
{
    static const struct cache_kind kind = {CACHE_METADATA, load, destroy};
    const struct region *bytes = &location->bytes;
    return (struct cache_key){.kind = &kind,
                              .id = bytes->source->id,
                              .numbers = {bytes->offset, bytes->length, location->index.length}};
}

struct video *video_open_any(struct request *req, const struct video_location *location)
{
    struct cache_key key = key_of(location);
    struct video_location context = *location;
    return cache_get(req, location->bytes.source->io->cache, &key, &context);
}

static struct video *unless_failed(struct video *video, struct error *err)
{
    if (!video || !video->failure)
        return video;
    *err = *video->failure;
    cache_release(video);
    return NULL;
}

struct video *video_open(struct request *req, const struct video_location *location)
{
    return unless_failed(video_open_any(req, location), &req->error);
}

struct video *video_peek(const struct video_location *location)
{
    struct cache_key key = key_of(location);
    struct error ignored;
    return unless_failed(cache_peek(location->bytes.source->io->cache, &key), &ignored);
}

static void *load_track_list(struct request *req, void *context)
{
    struct owned_gop_list *owned = allocate(1, sizeof *owned, &req->error);
    if (!owned)
        return NULL;
    owned->video = video_open(req, context);
    if (!owned->video) {
        free(owned);
        return NULL;
    }
    owned->list =
        (struct gop_list){.cached.cost = sizeof *owned, .keyframes = owned->video->keyframes};
    return owned;
}

struct gop_list *gop_list_open(struct request *req, const struct video_location *location)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_track_list, destroy_list};
    struct gop_list *list;
    if (!open_stored_list(req, location, &list))
        return NULL;
    if (list)
        return list;
    list = get_list(req, &kind, *location);
    /* Kept in the cache, it would only hold on to its video. */
    if (list)
        cache_forget(list);
    return list;
}
