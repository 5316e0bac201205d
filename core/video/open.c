#include "core/video/open.h"

#include "core/container/edit_list.h"
#include "core/container/scan/scan_track.h"
#include "core/container/track_open.h"
#include "core/pack/index.h"
#include "core/video/audit.h"
#include "core/video/gops.h"
#include "core/video/open_video.h"
#include "core/video/packets.h"
#include "core/video/presentation.h"
#include "core/video/random_access.h"
#include "core/video/window.h"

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

static struct cache_key key_for(const struct cache_kind *kind,
                                const struct video_location *location, int64_t index)
{
    const struct region *bytes = &location->bytes;
    const struct video_window *window = &location->window;
    struct cache_key key = {
        .kind = kind, .id = bytes->source->id, .numbers = {bytes->offset, bytes->length, index}};
    if (window->frames) {
        key.numbers[1] = window->first_frame;
        key.numbers[2] = window->episode;
        key.numbers[3] = window->frames;
    }
    return key;
}

static struct gop_list *get_list(struct request *req, const struct cache_kind *kind,
                                 struct video_location location)
{
    struct cache_key key = key_for(kind, &location, location.index.offset);
    return cache_get(req, location.bytes.source->io->cache, &key, &location);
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

static bool find_picture(struct request *req, struct video *video, int codec)
{
    const struct track *track = video->track;
    struct track_parameters parameters;
    if (!track->ops->parameters(req, track, codec, &parameters))
        return false;
    enum AVCodecID id = parameters.codec->codec_id;
    avcodec_parameters_free(&parameters.codec);
    video->codec_id = id;
    video->picture = (struct video_picture){.codec = id ? avcodec_get_name(id) : "unknown",
                                            .orientation = parameters.orientation,
                                            .skewed = parameters.skewed};
    set_size(&video->picture, &track->codecs[codec]);
    return true;
}

static bool find_frames(struct request *req, struct video *video, struct cursor first_bytes)
{
    int codec = track_sync_codec(video->track, 0);
    if (!find_picture(req, video, codec))
        return false;
    if (!order_build(video->track, &video->order, &req->error))
        return false;
    if (!audit_start(req, video, first_bytes))
        return false;
    if (!presentation_find_frames(req, video, first_bytes))
        return false;
    int64_t first_frame = order_packet(&video->order, edits_display_index(&video->edits, 0));
    int shown_codec = video_packet(video, first_frame).codec;
    return shown_codec == codec || find_picture(req, video, shown_codec);
}

static const struct keyframes *stored_keyframes(const struct video *video)
{
    return video->stored ? video->stored->keyframes : NULL;
}

static bool interpret_track(struct request *req, struct video *video, struct cursor first_bytes)
{
    if (!find_frames(req, video, first_bytes))
        return false;
    if (!audit_packets(req, video))
        return false;
    video->sync_notes = allocate((size_t)video->track->sync_count, 1, &req->error);
    if (!video->sync_notes)
        return false;
    if (!gops_find(req, video, stored_keyframes(video)))
        return false;
    random_access_prepare(video);
    return true;
}

/* Keeps only what was known before the track, and the picture. */
static void close_track(struct video *video)
{
    if (!video->whole) {
        free(video->sync_notes);
        free(video->syncs.chosen);
        buffer_free(&video->x264_note);
        edits_free(&video->edits);
        order_free(&video->order);
        track_free(video->track);
    }
    *video = (struct video){.cached = video->cached,
                            .location = video->location,
                            .id = video->id,
                            .failure = video->failure,
                            .whole = video->whole,
                            .picture = video->picture,
                            .stored = video->stored};
}

/* Puts a scan in the place of tables that failed with `fault`. If that is NULL, only their marks
 * or their audio are wrong: they stay where no scan can be had, since each cut tests the mark that
 * it starts at. */
static bool replace_tables(struct request *req, struct video *video, const struct error *fault)
{
    struct track *scanned = scan_track_open(req, &video->location.bytes, video->id);
    if (!scanned && fault)
        return error_wrap(&req->error, "%s; no scan could mend that", fault->text);
    if (!scanned)
        return error_is_permanent(&req->error);
    close_track(video);
    video->track = scanned;
    video->tables_replaced = true;
    return interpret_track(req, video, cursor_of(NULL, 0));
}

static bool read_track(struct request *req, struct video *video, struct buffer *first_bytes)
{
    video->track =
        track_open(req, &video->location.bytes, video->id, stored_keyframes(video), first_bytes);
    if (!video->track)
        return false;
    if (!buffer_check(first_bytes, &req->error))
        return false;
    bool ok = interpret_track(req, video, buffer_cursor(first_bytes));
    /* A scan sees several edits run together, with their packets repeated. */
    if (video->track->scanned || edit_list_count(video->track) > 1)
        return ok;
    if (ok && !video->marks_are_wrong && !video->track->audio_needs_scan)
        return true;
    if (ok)
        return replace_tables(req, video, NULL);
    struct error fault = req->error;
    return fault.code == EREFUSED && replace_tables(req, video, &fault);
}

static bool read_window(struct request *req, struct video *video)
{
    struct video_location whole = video->location;
    whole.window = (struct video_window){0};
    video->whole = video_open_any(req, &whole);
    if (!video->whole)
        return false;
    bool ok = window_open(req, video);
    /* Its first use is over, and with that its turn, though the window goes on holding it. */
    cache_release(cache_retain(video->whole));
    return ok;
}

static bool read_video(struct request *req, struct video *video)
{
    if (video->location.window.frames)
        return read_window(req, video);
    if (!open_stored_list(req, &video->location, &video->stored))
        return false;
    struct buffer first_bytes = {0};
    bool ok = read_track(req, video, &first_bytes);
    buffer_free(&first_bytes);
    if (ok)
        video->cached.cost += video->track->cost + (size_t)video->track->sync_count +
                              video->order.heap + video->edits.heap + video->syncs.base.heap +
                              video->x264_note.capacity;
    return ok;
}

static void destroy(void *value)
{
    struct video *video = value;
    close_track(video);
    free(video->failure);
    cache_release(video->stored);
    cache_release(video->whole);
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
    return key_for(&kind, location, location->index.length);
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

bool video_is_at(const struct video *video, const struct video_location *location)
{
    struct cache_key key = key_of(location);
    return memcmp(&video->cached.key, &key, sizeof key) == 0;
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
