/* The two encoders' parameter sets differ, so every sync sample of H.264 and HEVC gets its own in
 * band: a reader that starts at any of them needs nothing else. The keyframes of AV1 and VP9 are
 * like that already. */
#include "core/write/splice.h"

#include "core/codec/nal_edit.h"
#include "core/media/playback.h"
#include "core/video/payload.h"
#include "core/write/splice_file.h"

struct splice {
    struct video *video;
    const struct transcode *how;
    struct splice_file file;
    struct buffer source, sample;
    int64_t description;   /* of the latest sample that was added */
    struct buffer carried; /* the latest in-band sets of the source */
    int64_t carried_description;
    bool resuming; /* the latest sample that was added is a new one */
};

static void advance(const struct splice *splice)
{
    const struct video *video = splice->video;
    if (splice->how->progress)
        splice->how->progress(splice->how->context,
                              video->place.bytes.length / video_samples(video)->count);
}

static bool add_packet(struct request *req, void *context, const AVCodecContext *codec,
                       AVPacket *packet)
{
    struct splice *splice = context;
    const struct nal_config *nal = video_nal(splice->video, splice->description);
    struct cursor bytes = cursor_of(packet->data, (size_t)packet->size);
    struct cursor sets = cursor_of(codec->extradata, (size_t)codec->extradata_size);
    bool key = packet->flags & AV_PKT_FLAG_KEY;
    buffer_clear(&splice->sample);
    if (nal->codec == NAL_NONE)
        buffer_put(&splice->sample, bytes.data, bytes.left);
    else if ((key && !nal_put_delimited(nal, sets, &splice->sample)) ||
             !nal_put_delimited(nal, bytes, &splice->sample))
        return error_set(&req->error, EREFUSED,
                         "a new frame is too large for the video's NAL lengths");
    splice->resuming = true;
    advance(splice);
    return buffer_check(&splice->sample, &req->error) &&
           splice_file_add(req, &splice->file, buffer_cursor(&splice->sample), packet->pts,
                           splice->description, key);
}

static struct playback *play(struct request *req, struct splice *splice, struct frames frames)
{
    struct cut cut = {frames};
    int64_t size;
    if (!cut_size(req, splice->video, &cut, &size))
        return NULL;
    buffer_clear(&splice->source);
    uint8_t *bytes = buffer_extend(&splice->source, (size_t)size);
    if (!buffer_check(&splice->source, &req->error) ||
        !cut_read(req, splice->video, &cut, (struct range){0, size}, bytes))
        return NULL;
    return playback_new(demux_open_memory(req, buffer_cursor(&splice->source), DEMUX_STREAM_INFO),
                        &req->error);
}

/* The encoder's times are ranks. */
static bool encode_gop(struct request *req, struct splice *splice, struct encoder *encoder,
                       struct frames gop, int64_t from)
{
    const struct video *video = splice->video;
    struct playback *playback = play(req, splice, gop);
    bool ok = playback != NULL;
    for (int64_t number = gop.first; ok && number < gop.end; number++) {
        const AVFrame *frame;
        ok =
            (request_check(req) && playback_next(req, playback, &frame) &&
             (frame || error_set(&req->error, EDAMAGED, "it doesn't decode")) &&
             (number < from || encoder_put(req, encoder, frame, video->shown.start + number, 1))) ||
            error_wrap(&req->error, "frame %lld", (long long)number);
    }
    playback_free(playback);
    return ok;
}

static bool encode_patch(struct request *req, struct splice *splice, struct frames patch)
{
    const struct video *video = splice->video;
    int64_t count = video_frame_count(video), number;
    struct encoder_setup setup = {.encoding = splice->how->encoding,
                                  .time_base = {1, 1},
                                  .frame_rate =
                                      av_d2q((double)count / video_seconds(video, count), 65535),
                                  .take = add_packet,
                                  .context = splice,
                                  .in_order = !video->order.moves};
    setup.encoding.codec = encoder_codec_named(video->codec);
    int64_t first = order_sample(&video->order, video->shown.start + patch.first);
    splice->description = samples_at(video_samples(video), first).description;
    struct encoder *encoder = encoder_new(&setup, &req->error);
    bool ok = encoder && keyframes_before(req, video->keyframes, patch.first, &number);
    for (struct frames gop = {0}; ok && gop.end < patch.end; number++)
        ok = video_gop(req, video, number, &gop) &&
             encode_gop(req, splice, encoder, gop, patch.first);
    ok = ok && encoder_finish(req, encoder);
    encoder_free(encoder);
    return ok;
}

/* Starts `sample` with what a decoder must know at the sync sample in `source`. */
static bool put_sets(struct splice *splice, int64_t description, struct error *err)
{
    const struct nal_config *nal = video_nal(splice->video, description);
    struct nal_head head = nal_head_parse(nal, buffer_cursor(&splice->source));
    if (head.has_sps || description != splice->carried_description)
        buffer_clear(&splice->carried);
    splice->carried_description = description;
    if (head.has_sps) {
        nal_put_sets(nal, buffer_cursor(&splice->source), &splice->carried);
    } else {
        if (!nal_put_stored_sets(nal, &splice->sample))
            return error_set(err, EREFUSED,
                             "a parameter set is too large for the video's NAL lengths");
        buffer_put(&splice->sample, splice->carried.data, splice->carried.size);
    }
    if (splice->resuming && nal->needs_x264_note && !head.x264_note.left)
        buffer_put(&splice->sample, splice->video->x264_note.data, splice->video->x264_note.size);
    return true;
}

/* A sync sample that is replaced is still read, as later ones may rely on its sets. */
static bool pass_sample(struct request *req, struct splice *splice, int64_t number, bool kept)
{
    struct video *video = splice->video;
    struct sample sample = samples_at(video_samples(video), number);
    const struct nal_config *nal = video_nal(video, sample.description);
    bool sync = samples_is_sync(video_samples(video), number);
    if (!kept && !sync)
        return true;
    struct fetch_plan plan = {.unit = {0, video->media.length}, .next = -1};
    buffer_clear(&splice->source);
    buffer_clear(&splice->sample);
    if (!request_check(req) ||
        !payload_read_sample(req, video, &plan, &sample, INT64_MAX, &splice->source))
        return false;
    if (sync && nal->codec != NAL_NONE && !put_sets(splice, sample.description, &req->error))
        return false;
    if (!kept)
        return buffer_check(&splice->carried, &req->error);
    if (splice->resuming)
        nal_break_link(nal, &splice->source);
    splice->resuming = false;
    buffer_put(&splice->sample, splice->source.data, splice->source.size);
    advance(splice);
    return buffer_check(&splice->carried, &req->error) &&
           buffer_check(&splice->sample, &req->error) &&
           splice_file_add(req, &splice->file, buffer_cursor(&splice->sample),
                           order_display_index(&video->order, number), sample.description, sync);
}

/* A patch at either end of the video also replaces the samples that are hidden there. */
static struct range ranks_of(const struct video *video, struct frames patch)
{
    bool last = patch.end == video_frame_count(video);
    return (struct range){patch.first ? video->shown.start + patch.first : 0,
                          last ? video_samples(video)->count : video->shown.start + patch.end};
}

bool splice_write(struct request *req, struct video *video, const struct patches *patches,
                  const struct transcode *how, int descriptor, struct range *out)
{
    const struct frames *next = patches->items, *end = next + patches->count;
    int64_t count = video_samples(video)->count, replaced_below = 0;
    struct range ranks = {next->first ? 0 : video->shown.start,
                          end[-1].end == video_frame_count(video) ? video->shown.end : count};
    struct splice splice = {video, how, {video, descriptor, ranks}};
    bool ok = splice_file_begin(&splice.file, &req->error);
    for (int64_t sample = 0; ok && sample < count; sample++) {
        if (next < end && sample == ranks_of(video, *next).start) {
            replaced_below = ranks_of(video, *next).end;
            ok = encode_patch(req, &splice, *next++);
        }
        bool kept = order_display_index(&video->order, sample) >= replaced_below;
        ok = ok && pass_sample(req, &splice, sample, kept);
    }
    ok = ok && splice_file_finish(req, &splice.file, out);
    splice_file_free(&splice.file);
    buffer_free(&splice.source);
    buffer_free(&splice.sample);
    buffer_free(&splice.carried);
    return ok;
}
