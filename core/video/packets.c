#include "core/video/packets.h"

#include "core/base/text.h"
#include "core/container/mp4/box.h"
#include "core/video/codec.h"
#include "core/video/payload.h"
#include "core/video/random_access.h"

struct digest video_id(const struct video *video)
{
    return video->id;
}
struct io *video_io(const struct video *video)
{
    return video->place.bytes.source->io;
}
const struct video_picture *video_picture(const struct video *video)
{
    return &video->picture;
}
struct video_audio video_audio(const struct video *video)
{
    return (struct video_audio){video->movie.audio.samples.count > 0, video->movie.audio_problem,
                                video->map && *video->map->lost_audio ? video->map->lost_audio
                                                                      : NULL};
}
int64_t video_packet_count(const struct video *video)
{
    return video_samples(video)->count;
}
struct packet video_packet(const struct video *video, int64_t number)
{
    struct sample sample = samples_at(video_samples(video), number);
    return (struct packet){number,
                           sample.offset,
                           sample.size,
                           sample.dts,
                           sample.pts,
                           sample.duration,
                           (int)sample.description,
                           samples_is_sync(video_samples(video), number)};
}
int64_t video_last_before_sync(const struct video *video, int64_t packet)
{
    const struct samples *samples = video_samples(video);
    int64_t next = samples_sync_before(samples, packet) + 1;
    return (next < samples->sync_count ? samples_sync(samples, next) : samples->count) - 1;
}
const struct order *video_order(const struct video *video)
{
    return &video->order;
}
int64_t video_display_index(const struct video *video, int64_t frame)
{
    return video->shown.start + frame;
}
const struct nal_config *video_nal(const struct video *video, int codec)
{
    return &video->movie.video.descriptions[codec].nal;
}
struct AVCodecParameters *video_codec_parameters(struct request *req, const struct video *video,
                                                 int codec)
{
    struct demux *demux = codec_describe(req, video, codec, false);
    if (!demux)
        return NULL;
    AVCodecParameters *parameters = avcodec_parameters_alloc();
    if (!parameters || avcodec_parameters_copy(parameters, demux->video->codecpar) < 0) {
        avcodec_parameters_free(&parameters);
        error_memory(&req->error);
    }
    demux_free(demux);
    return parameters;
}
bool video_decoder_setup(const struct video *video, int codec, struct digest *out,
                         struct error *err)
{
    const struct description *its = &video->movie.video.descriptions[codec];
    struct cursor entry = cursor_at(its->entry, 4);
    struct cursor fixed = cursor_take(&entry, VISUAL_ENTRY_SIZE - 4);
    struct buffer content = {0};
    buffer_put(&content, fixed.data, fixed.left);
    for (struct box box; box_next(&entry, &box);)
        if (!text_is(box.type, "btrt"))
            buffer_put(&content, box.whole.data, box.whole.left);
    buffer_put_le(&content, (uint64_t)video->order.depth, 4);
    if (its->nal.codec == NAL_NONE && !text_is(its->type, "av01") && !text_is(its->type, "vp09"))
        buffer_put(&content, &video->id, sizeof video->id);
    bool ok = digest_of(&content, out, err);
    buffer_free(&content);
    return ok;
}
bool video_is_remote(const struct video *video)
{
    return video->media.source->remote;
}
struct read_hint video_hint(const struct video *video, int64_t first, int64_t last)
{
    struct fetch_plan plan = payload_plan(video, first, last);
    return (struct read_hint){READ_PAYLOAD, plan.unit, plan.next};
}
bool video_read_packet(struct request *req, struct video *video, const struct read_hint *hint,
                       const struct packet *packet, int64_t most, struct buffer *out)
{
    struct fetch_plan plan = {hint->unit, hint->next, 0};
    struct sample sample = {.offset = packet->offset, .size = packet->size};
    return payload_read_sample(req, video, &plan, &sample, most, out);
}
bool video_select(struct request *req, const struct video *video, struct frames frames,
                  struct selection *out)
{
    return start_select(req, video, frames, out);
}
bool video_may_refresh(const struct video *video)
{
    return video->may_refresh;
}
int video_lookahead(const struct video *video)
{
    return video->order.depth + video->order_unproven;
}
bool random_access_read(struct request *req, struct video *video, const struct read_hint *hint,
                        const struct selection *selection, struct random_access *out)
{
    struct start start;
    bool ok =
        start_read(req, video, &(struct fetch_plan){hint->unit, hint->next, 0}, selection, &start);
    *out = (struct random_access){start.usable, start.idr, start.whole_from, start.prefix};
    return ok;
}
bool random_access_check_order(struct request *req, struct video *video,
                               const struct read_hint *hint, const struct selection *selection,
                               bool idr)
{
    return start_check_order(req, video, &(struct fetch_plan){hint->unit, hint->next, 0}, selection,
                             idr);
}
int64_t random_access_last_needed(const struct video *video, const struct selection *selection)
{
    return start_last_needed(video, selection);
}
