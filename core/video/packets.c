#include "core/video/packets.h"

#include "core/video/open_video.h"

const struct track *video_track(const struct video *video)
{
    return video->track;
}

int64_t video_packet_count(const struct video *video)
{
    return video->track->count;
}

struct packet video_packet(const struct video *video, int64_t number)
{
    return track_packet(video->track, number);
}

int64_t video_last_before_sync(const struct video *video, int64_t packet)
{
    const struct track *track = video->track;
    int64_t next = track_sync_before(track, packet) + 1;
    return (next < track->sync_count ? track_sync(track, next) : track->count) - 1;
}

const struct order *video_order(const struct video *video)
{
    return &video->order;
}

int64_t video_display_index(const struct video *video, int64_t frame)
{
    return edits_display_index(&video->edits, frame);
}

static const struct track_codec *codec_of(const struct video *video, int codec)
{
    assert(codec >= 0 && codec < video->track->codec_count);
    return &video->track->codecs[codec];
}

const struct nal_config *video_nal(const struct video *video, int codec)
{
    return &codec_of(video, codec)->nal;
}

struct cursor video_x264_note(const struct video *video)
{
    return buffer_cursor(&video->x264_note);
}

struct AVCodecParameters *video_codec_parameters(struct request *req, const struct video *video,
                                                 int codec)
{
    struct track_parameters parameters;
    if (!video->track->ops->parameters(req, video->track, codec, &parameters))
        return NULL;
    return parameters.codec;
}

bool video_decoder_setup(const struct video *video, int codec, struct digest *out,
                         struct error *err)
{
    const struct track_codec *its = codec_of(video, codec);
    struct buffer content = {0};
    buffer_put(&content, &its->setup, sizeof its->setup);
    buffer_put_le(&content, (uint64_t)video->order.depth, 4);
    if (!its->restartable)
        buffer_put(&content, video->whole ? &video->whole->id : &video->id, sizeof video->id);
    bool ok = digest_of(&content, out, err);
    buffer_free(&content);
    return ok;
}

bool video_is_remote(const struct video *video)
{
    return track_stored(video->track)->source->remote;
}

struct read_hint video_hint(const struct video *video, int64_t first, int64_t last)
{
    const struct track *track = video->track;
    struct read_hint hint = {
        .use = READ_PAYLOAD, .unit = track_cover(track, first, last), .next = -1};
    if (!video_is_remote(video))
        return hint;
    int64_t next = video_last_before_sync(video, first) + 1;
    if (next < track->count)
        hint.next = track_packet(track, next).offset;
    return hint;
}

struct region video_stored_range(const struct video *video, const struct read_hint *hint)
{
    const struct region *stored = track_stored(video->track);
    struct range range = track_stored_range(video->track, hint->unit);
    int64_t start = clamp64(range.start, 0, stored->length);
    int64_t end = clamp64(range.end, start, stored->length);
    return (struct region){stored->source, stored->offset + start, end - start};
}

/* A file that has gone bad in the cache directory is made again at the video's next use. */
static void forget_if_lost(struct video *video, const struct error *err)
{
    if (!video->track->in_cache || err->code != EIO || !video->cached.cache)
        return;
    cache_forget(video);
    if (video->whole)
        cache_forget(video->whole);
}

bool video_read_packet(struct request *req, struct video *video, const struct read_hint *hint,
                       const struct packet *packet, int64_t most, struct buffer *out)
{
    if (track_read(req, video->track, hint, packet, most, out))
        return true;
    forget_if_lost(video, &req->error);
    return false;
}

/* Reading one byte brings the hint's whole unit. */
bool video_fetch(struct request *req, struct video *video, const struct read_hint *hint,
                 int64_t number)
{
    struct packet packet = video_packet(video, number);
    struct buffer byte = {0};
    bool ok = video_read_packet(req, video, hint, &packet, 1, &byte);
    buffer_free(&byte);
    return ok;
}

bool video_read_media(struct request *req, struct video *video, const struct read_hint *hint,
                      const struct piece *pieces, size_t count)
{
    if (track_read_media(req, video->track, hint, pieces, count))
        return true;
    forget_if_lost(video, &req->error);
    return false;
}
