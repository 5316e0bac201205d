/* meta.json */
#include "core/video/codec.h"

static json_t *describe_audio(struct request *req, const struct video *video)
{
    const char *lost = video->map ? video->map->lost_audio : "";
    if (*lost)
        return json_pack("{ss ss}", "codec", lost, "error",
                         "MP4 can't hold it, so clips are silent");
    if (video->movie.audio_problem)
        return json_pack("{so}", "error", json_text(video->movie.audio_problem));
    if (video->movie.audio.samples.count == 0)
        return json_null();
    struct demux *demux = codec_describe(req, video, 0, true);
    if (!demux)
        return error_is_permanent(&req->error)
                   ? json_pack("{so}", "error", json_text(req->error.text))
                   : NULL;
    const AVCodecParameters *audio =
        demux->format->streams[demux->format->nb_streams - 1]->codecpar;
    json_t *object =
        json_pack("{ss si si}", "codec", avcodec_get_name(audio->codec_id), "sample_rate",
                  audio->sample_rate, "channels", audio->ch_layout.nb_channels);
    demux_free(demux);
    return object;
}

static void put_picture(json_t **object, const struct video *video)
{
    int width, height;
    video_size(video, &width, &height);
    json_put(object, "codec", json_string(video->codec));
    json_put(object, "width", json_integer(width));
    json_put(object, "height", json_integer(height));
    json_put(object, "rotation", json_integer(video->orientation.rotation));
}

static void put_times(json_t **object, const struct video *video)
{
    int64_t frames = video_frame_count(video);
    double duration = video_seconds(video, frames);
    json_put(object, "frames", json_integer(frames));
    json_put(object, "gops", json_integer(video_gop_count(video)));
    json_put(object, "duration", json_real(duration));
    json_put(object, "fps", json_real((double)frames / duration));
    json_put(object, "time_base",
             json_sprintf("%lld/%lld", (long long)video->pts_tick,
                          (long long)video->movie.video.timescale));
}

static json_t *describe_index(const struct gop_list *stored)
{
    if (!stored)
        return json_null();
    const struct keyframes *index = stored->keyframes;
    return json_pack("{si ss sI}", "version", index->version, "compression", index->compression,
                     "keyframes", (json_int_t)index->count);
}

json_t *video_describe(struct request *req, const struct video_location *place)
{
    struct video *video = video_open_any(req, place);
    if (!video)
        return NULL;
    json_t *object = json_object();
    if (video->codec)
        put_picture(&object, video);
    if (!video->failure)
        put_times(&object, video);
    json_put(&object, "bytes", json_integer(place->bytes.length));
    if (!video->failure)
        json_put(&object, "audio", describe_audio(req, video));
    json_put(&object, "index", describe_index(video->stored));
    json_put(&object, "source",
             json_pack("{so sI sI}", "uri", json_text(place->bytes.source->name), "offset",
                       (json_int_t)place->bytes.offset, "length", (json_int_t)place->bytes.length));
    if (video->failure)
        json_put(&object, "error", json_text(video->failure->text));
    cache_release(video);
    if (!object)
        error_memory(&req->error);
    return object;
}
