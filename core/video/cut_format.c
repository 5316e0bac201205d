#include "core/video/cut_format.h"

#include "core/base/text.h"
#include "core/container/matroska/track_entry.h"
#include "core/container/mp4/sample_entry.h"
#include "core/media/libav.h"
#include "core/video/open_video.h"
#include "core/video/packets.h"

#include <stdlib.h>

static const char *const suffixes[] = {
    [CUT_MP4] = ".mp4", [CUT_MATROSKA] = ".mkv", [CUT_QUICKTIME] = ".mov"};

bool cut_format_of_suffix(const char *suffix, enum cut_format *out)
{
    for (size_t format = CUT_MP4; format < COUNT_OF(suffixes); format++) {
        if (text_is(suffix, suffixes[format])) {
            *out = (enum cut_format)format;
            return true;
        }
    }
    return false;
}

/* What holds a video for which MP4 won't do. A description is empty if its container doesn't. */
struct other_formats {
    struct cached cached;
    struct buffer matroska, quicktime;
    bool has_palette, is_vp8;
};

static void destroy(void *value)
{
    struct other_formats *formats = value;
    buffer_free(&formats->matroska);
    buffer_free(&formats->quicktime);
    free(formats);
}

static bool describe(struct request *req, const struct video *video, const AVCodecParameters *codec,
                     struct other_formats *out)
{
    const struct track *track = video->track;
    out->has_palette = track_parts(track, track_sync(track, 0)).palette_size > 0;
    out->is_vp8 = codec->codec_id == AV_CODEC_ID_VP8;
    if (!out->has_palette) {
        if (!track_entry_write(req, codec, track->has_alpha, &video->picture.orientation,
                               &out->matroska))
            return false;
    }
    /* QuickTime has other meanings for the depths of uncompressed RGB. */
    bool is_rgb = codec->codec_id == AV_CODEC_ID_RAWVIDEO && !out->has_palette;
    if (track->has_alpha || out->is_vp8 || is_rgb)
        return true;
    return sample_entry_write_video(req, codec, out->has_palette, &out->quicktime);
}

static void *load(struct request *req, void *context)
{
    const struct video *video = *(const struct video **)context;
    AVCodecParameters *codec = NULL;
    struct other_formats *formats = allocate(1, sizeof *formats, &req->error);
    if (!formats)
        return NULL;
    codec = video_codec_parameters(req, video, 0);
    if (!codec)
        goto fail;
    if (!describe(req, video, codec, formats))
        goto fail;
    avcodec_parameters_free(&codec);
    formats->cached.cost =
        sizeof *formats + formats->matroska.capacity + formats->quicktime.capacity;
    return formats;

fail:
    avcodec_parameters_free(&codec);
    destroy(formats);
    return NULL;
}

static bool holds(const struct track *track, const struct other_formats *formats,
                  enum cut_format format)
{
    if (format == CUT_MP4)
        return !track->foreign_codec;
    return (format == CUT_MATROSKA ? formats->matroska : formats->quicktime).size > 0;
}

/* The first that holds the video, and if possible all of its clips. Else CUT_USUAL. */
static enum cut_format usual_format(const struct track *track, const struct other_formats *formats)
{
    bool has_quicktime = holds(track, formats, CUT_QUICKTIME);
    if (holds(track, formats, CUT_MATROSKA) && (track_is_all_sync(track) || !has_quicktime))
        return CUT_MATROSKA;
    if (has_quicktime)
        return CUT_QUICKTIME;
    return holds(track, formats, CUT_MP4) ? CUT_MP4 : CUT_USUAL;
}

static const char *instead_of_matroska(const struct track *track,
                                       const struct other_formats *formats)
{
    if (formats->is_vp8)
        return NULL;
    if (holds(track, formats, CUT_QUICKTIME))
        return "the same name with .mov";
    if (holds(track, formats, CUT_MP4))
        return "the same name with .mp4, which lacks the alpha plane";
    return "the same name with .y4m or .npy";
}

static bool fail_absent(const struct video *video, enum cut_format format, enum cut_format usual,
                        struct error *err)
{
    return error_set(err, ENOENT, "the cuts of this %s video end in %s, not in %s",
                     video->picture.codec, suffixes[usual], suffixes[format]);
}

/* Such cuts go by .mp4 whatever is inside, as do those of the same codec that need no scan. */
static bool passes_for_mp4(const struct video *video, const struct other_formats *formats)
{
    return formats->quicktime.size > 0 &&
           (video->tables_replaced || video->codec_id == AV_CODEC_ID_MPEG4);
}

static bool choose(const struct video *video, const struct other_formats *formats,
                   struct cut_container *out, struct error *err)
{
    const struct track *track = video->track;
    enum cut_format usual = usual_format(track, formats);
    if (usual == CUT_USUAL)
        return error_set(err, EREFUSED,
                         "neither MP4, Matroska nor QuickTime holds its codec, %s; read frames, or "
                         "clips as .y4m or .npy",
                         video->picture.codec);
    bool as_mp4 = passes_for_mp4(video, formats);
    if (out->format == CUT_USUAL)
        out->format = as_mp4 ? CUT_MP4 : usual;
    as_mp4 &= out->format == CUT_MP4;
    if (!as_mp4 && !holds(track, formats, out->format))
        return fail_absent(video, out->format, usual, err);
    if (out->format == CUT_MATROSKA) {
        buffer_put(&out->description, formats->matroska.data, formats->matroska.size);
        out->instead = instead_of_matroska(track, formats);
    } else if (out->format == CUT_QUICKTIME || as_mp4) {
        buffer_put(&out->description, formats->quicktime.data, formats->quicktime.size);
        out->has_palette = formats->has_palette;
    }
    return buffer_check(&out->description, err);
}

bool cut_container_of(struct request *req, const struct video *video, enum cut_format format,
                      struct cut_container *out)
{
    static const struct cache_kind kind = {CACHE_METADATA, load, destroy};
    *out = (struct cut_container){.format = format};
    if (!video->track->foreign_codec && !video->track->has_alpha) {
        out->format = CUT_MP4;
        if (format != CUT_USUAL && format != CUT_MP4)
            return fail_absent(video, format, CUT_MP4, &req->error);
        return true;
    }
    struct cache_key key = {.kind = &kind, .id = video->id};
    struct other_formats *formats = cache_get(req, video_io(video)->cache, &key, &video);
    if (!formats)
        return false;
    bool ok = choose(video, formats, out, &req->error);
    cache_release(formats);
    return ok;
}

bool cut_usual_suffix(struct request *req, const struct video *video, const char **suffix)
{
    struct cut_container container;
    bool ok = cut_container_of(req, video, CUT_USUAL, &container);
    buffer_free(&container.description);
    *suffix = ok ? suffixes[container.format] : NULL;
    return ok || req->error.code == EREFUSED;
}
