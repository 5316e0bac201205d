#include "core/video/describe.h"

#include "core/video/cut.h"
#include "core/video/cut_layout.h"
#include "core/video/gops.h"
#include "core/video/open.h"
#include "core/video/open_video.h"
#include "core/video/times.h"

#include <libavcodec/avcodec.h>

/* Says what clips have in place of audio that they can't copy. */
static bool put_clip_audio(struct request *req, const struct video *video, json_t **object)
{
    static const char *const names[] = {[SAMPLE_S16] = "pcm_s16le",
                                        [SAMPLE_S24] = "pcm_s24le",
                                        [SAMPLE_S32] = "pcm_s32le",
                                        [SAMPLE_FLOAT] = "pcm_f32le"};
    struct cut cut = {.frames = {0, video_frame_count(video)}, .audio = true};
    struct cut_setting setting;
    bool ok = cut_setting_of(req, video, &cut, &setting);
    buffer_free(&setting.container.description);
    if (!ok)
        return error_is_permanent(&req->error);
    if (setting.lacks_audio)
        json_put(object, "error", json_text(req->error.text));
    else if (!setting.copy_audio)
        json_put(object, "clip_codec", json_string(names[setting.sound.type]));
    return true;
}

/* `*out` is NULL for want of memory, which json_put notices. */
static bool describe_audio(struct request *req, const struct video *video, json_t **out)
{
    const struct track *track = video->track;
    if (track->audio_problem) {
        *out = json_pack("{so}", "error", json_text(track->audio_problem));
        return true;
    }
    if (!track->has_audio) {
        *out = json_null();
        return true;
    }
    AVCodecParameters *audio = track->ops->audio_parameters(req, track);
    if (!audio) {
        *out = json_pack("{so}", "error", json_text(req->error.text));
        return error_is_permanent(&req->error);
    }
    *out = json_pack("{ss si si}", "codec", avcodec_get_name(audio->codec_id), "sample_rate",
                     audio->sample_rate, "channels", audio->ch_layout.nb_channels);
    avcodec_parameters_free(&audio);
    return put_clip_audio(req, video, out);
}

static bool put_extension(struct request *req, const struct video *video, json_t **object)
{
    const char *suffix;
    if (!cut_usual_suffix(req, video, &suffix))
        return false;
    json_put(object, "extension", suffix ? json_string(suffix + 1) : json_null());
    if (!suffix)
        json_put(object, "cut_error", json_text(req->error.text));
    return true;
}

static void put_picture(json_t **object, const struct video *video)
{
    int width, height;
    video_size(video, &width, &height);
    json_put(object, "codec", json_string(video->picture.codec));
    json_put(object, "width", json_integer(width));
    json_put(object, "height", json_integer(height));
    json_put(object, "rotation", json_integer(video->picture.orientation.rotation));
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
             json_sprintf("%lld/%lld", (long long)video->track->clock.tick,
                          (long long)video->track->timescale));
}

static json_t *describe_index(const struct gop_list *stored)
{
    if (!stored)
        return json_null();
    const struct keyframes *index = stored->keyframes;
    return json_pack("{si ss sI}", "version", index->version, "compression", index->compression,
                     "keyframes", (json_int_t)index->count);
}

/* A window has no stored bytes of its own, and a clip stands for them. */
static bool find_size(struct request *req, const struct video *video, int64_t *size)
{
    *size = video->location.bytes.length;
    if (!video->whole || video->failure)
        return true;
    struct cut all = {.frames = {0, video_frame_count(video)}, .audio = true};
    if (cut_size(req, video, &all, size))
        return true;
    *size = 0;
    return error_is_permanent(&req->error);
}

static json_t *describe_source(const struct video *video, const struct region *bytes)
{
    json_t *source = json_pack("{so sI sI}", "uri", json_text(bytes->source->name), "offset",
                               (json_int_t)bytes->offset, "length", (json_int_t)bytes->length);
    if (video->whole && !video->failure)
        json_put(&source, "first_frame", json_integer(video->location.window.first_frame));
    return source;
}

static json_t *describe(struct request *req, const struct video *video, const struct region *bytes)
{
    int64_t size;
    if (!find_size(req, video, &size))
        return NULL;
    json_t *audio = NULL;
    if (!video->failure) {
        if (!describe_audio(req, video, &audio)) {
            json_decref(audio);
            return NULL;
        }
    }
    json_t *object = json_object();
    if (video->picture.codec)
        put_picture(&object, video);
    if (!video->failure)
        put_times(&object, video);
    json_put(&object, "bytes", json_integer(size));
    if (!video->failure)
        json_put(&object, "audio", audio);
    json_put(&object, "index", describe_index(video->stored));
    json_put(&object, "source", describe_source(video, bytes));
    if (video->failure)
        json_put(&object, "error", json_text(video->failure->text));
    else if (!put_extension(req, video, &object))
        goto fail;
    if (!object)
        error_memory(&req->error);
    return object;

fail:
    json_decref(object);
    return NULL;
}

json_t *video_describe(struct request *req, const struct video_location *location)
{
    struct video *video = video_open_any(req, location);
    if (!video)
        return NULL;
    json_t *object = describe(req, video, &location->bytes);
    cache_release(video);
    return object;
}
