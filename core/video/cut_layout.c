#include "core/video/cut_layout.h"

#include "core/container/audio.h"
#include "core/container/matroska/matroska_cut.h"
#include "core/container/mp4/movie.h"
#include "core/container/mp4/mp4_cut.h"
#include "core/video/open_video.h"
#include "core/video/packets.h"

/* What a writer takes for each packet or chunk of a part: itself, its run, entries and extents. */
enum { SCRATCH_PER_ITEM = 192 };

/* Audio that can't be decoded leaves the clip silent, and meta.json says why. */
static bool add_pcm(struct request *req, const struct video *video, struct frames frames,
                    struct cut_setting *out)
{
    out->sound = (struct sound){.frames = frames};
    struct sound_shape shape;
    if (!sound_shape(req, (struct video *)video, &out->sound, &shape)) {
        out->lacks_audio = error_is_permanent(&req->error);
        return out->lacks_audio;
    }
    out->sound.type = shape.lossless;
    out->pcm = (struct cut_pcm){.format = shape.format, .samples = shape.samples};
    out->pcm.format.type = shape.lossless;
    return true;
}

bool cut_setting_of(struct request *req, const struct video *video, const struct cut *cut,
                    struct cut_setting *out)
{
    *out = (struct cut_setting){0};
    if (!cut_container_of(req, video, cut->format, &out->container))
        return false;
    if (!cut->audio || !video->track->has_audio)
        return true;
    out->copy_audio = audio_can_be_copied(video->track) && out->container.format != CUT_MATROSKA &&
                      video->edits.count == 1;
    if (out->copy_audio)
        return true;
    return add_pcm(req, video, cut->frames, out);
}

static const struct cut_writer *writer_of(const struct cut_setting *setting)
{
    return setting->container.format == CUT_MATROSKA ? &matroska_cut_writer : &mp4_cut_writer;
}

static struct cut_request request_of(const struct timeline_reader *reader,
                                     const struct cut_setting *setting,
                                     const struct cut_layout *layout)
{
    struct cut_request request = timeline_request(reader);
    request.copy_audio = setting->copy_audio;
    request.pcm = setting->pcm;
    request.prefix = buffer_cursor(&layout->prefix);
    request.description = buffer_cursor(&setting->container.description);
    return request;
}

/* Of an average part. */
static int64_t scratch_of(const struct cut_request *request, const struct timeline *timeline)
{
    int64_t packets = timeline->packets;
    int64_t items = packets;
    if (request->pcm.samples)
        items += request->pcm.samples / cut_pcm_chunk(&request->pcm);
    if (request->copy_audio) {
        const struct samples *audio = &request->track->movie->audio.samples;
        int64_t runs = audio->common_size ? audio->chunk_count : audio->count;
        items += rescale(runs, packets, request->track->count);
    }
    return items / (int64_t)request->part_count * SCRATCH_PER_ITEM;
}

static bool check_hiding(const struct video *video, const struct cut_container *container,
                         const struct selection *selection, struct error *err)
{
    if (!container->instead)
        return true;
    int64_t hidden = selection_count(&video->order, selection) - range_length(selection->wanted);
    if (hidden == 0)
        return true;
    return error_set(err, EREFUSED,
                     "decoding these frames takes %lld others, which Matroska can't hide; cut at "
                     "keyframes, or read %s",
                     (long long)hidden, container->instead);
}

bool cut_layout_plan(struct request *req, const struct video *video,
                     const struct cut_setting *setting, const struct timeline_edit *edits,
                     size_t edit_count, struct cut_layout *layout)
{
    struct error *err = &req->error;
    timeline_free(&layout->timeline);
    cut_plan_free(&layout->plan);
    if (!check_hiding(video, &setting->container, &edits[0].selection, err))
        return false;
    /* H.264 can be entered only at an IDR, and a track tells those only by their company. */
    bool doubtful =
        video_nal(video, 0)->codec == NAL_H264 && (video->order.open_gops || video->may_refresh);
    if (!timeline_open(&video->order, video, edits, edit_count, !doubtful, &layout->timeline, err))
        return false;
    struct timeline_reader reader = {&layout->timeline, &video->order, video};
    struct cut_request request = request_of(&reader, setting, layout);
    int64_t scratch = scratch_of(&request, &layout->timeline);
    if (!cache_reserve_scratch(req, video_io(video)->cache, scratch))
        return false;
    bool ok = writer_of(setting)->plan(&request, &layout->plan, err);
    cache_unreserve_scratch(video_io(video)->cache, scratch);
    return ok;
}

bool cut_layout_section(struct request *req, const struct video *video,
                        const struct cut_setting *setting, const struct cut_layout *layout,
                        int64_t number, struct extents *out)
{
    struct timeline_reader reader = {&layout->timeline, &video->order, video};
    struct cut_request request = request_of(&reader, setting, layout);
    int64_t scratch = scratch_of(&request, &layout->timeline);
    if (!cache_reserve_scratch(req, video_io(video)->cache, scratch))
        return false;
    bool ok = writer_of(setting)->section(&request, &layout->plan, number, out, &req->error);
    if (ok)
        ok = extents_finish(out, &req->error);
    cache_unreserve_scratch(video_io(video)->cache, scratch);
    return ok;
}

void cut_layout_free(struct cut_layout *layout)
{
    timeline_free(&layout->timeline);
    buffer_free(&layout->prefix);
    cut_plan_free(&layout->plan);
}

size_t cut_layout_cost(const struct cut_layout *layout)
{
    return timeline_cost(&layout->timeline) + layout->prefix.capacity +
           cut_plan_cost(&layout->plan);
}
