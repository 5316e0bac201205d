/* The two encoders' parameter sets differ, so every sync packet of H.264 and HEVC gets its own in
 * band: a reader that starts at any of them needs nothing else. The keyframes of AV1 and VP9 are
 * like that already. */
#include "core/write/splice.h"

#include "core/codec/nal_edit.h"
#include "core/container/audio.h"
#include "core/container/mp4/header.h"
#include "core/io/files.h"
#include "core/media/playback.h"
#include "core/video/packets.h"

#include <stdlib.h>
#include <unistd.h>

enum { VIDEO, AUDIO };
enum { MOST_TABLE_BYTES_A_PACKET = 48, MOST_OTHER_BYTES = 4096, LARGEST_AUDIO_RUN = 1 << 20 };

/* The MP4 under way: video packets as they are given, among the source's audio. The payload goes
 * first, behind a hole, and the header then into the end of that hole. */
struct splice_file {
    const struct video *video;
    int descriptor;
    struct range indexes; /* display indexes of the source: the file has one packet for each */
    struct cut_movie movie;
    size_t capacities[2];
    int64_t hole, next_audio;
    struct buffer audio_bytes;
};

static bool seek_to(const struct splice_file *file, int64_t offset, struct error *err)
{
    if (lseek(file->descriptor, offset, SEEK_SET) < 0)
        return error_errno(err, errno);
    return true;
}

static bool write_bytes(const struct splice_file *file, const struct buffer *bytes,
                        struct error *err)
{
    if (!buffer_check(bytes, err))
        return false;
    if (!file_write(file->descriptor, bytes->data, bytes->size, err))
        return error_wrap(err, "a temporary file");
    return true;
}

static int64_t common_timescale(const struct movie *movie)
{
    int64_t video = movie->video.timescale;
    if (movie->audio.samples.count == 0)
        return video;
    int64_t factor = movie->audio.timescale / greatest_divisor(video, movie->audio.timescale);
    return video * (factor <= INT32_MAX / video ? factor : max64(INT32_MAX / video, 1));
}

static bool begin_file(struct splice_file *file, struct error *err)
{
    const struct track *track = video_track(file->video);
    const struct movie *from = track->movie;
    file->movie = (struct cut_movie){.from = from,
                                     .timescale = common_timescale(from),
                                     .tracks = {{.from = &from->video}, {.from = &from->audio}},
                                     .track_count = track->has_audio ? 2 : 1};
    file->hole = (int64_t)from->moov_size + MOST_OTHER_BYTES +
                 MOST_TABLE_BYTES_A_PACKET * (track->count + from->audio.samples.count);
    if (ftruncate(file->descriptor, 0) != 0)
        return error_errno(err, errno);
    return seek_to(file, file->hole, err);
}

static bool add_run(struct splice_file *file, int which, struct sample_run run,
                    const struct buffer *bytes, struct error *err)
{
    struct cut_track *track = &file->movie.tracks[which];
    if (!array_reserve(&track->runs, &file->capacities[which], track->count, sizeof run, err))
        return false;
    run.position = file->movie.payload_size;
    track->runs[track->count++] = run;
    file->movie.payload_size += (int64_t)bytes->size;
    return write_bytes(file, bytes, err);
}

/* Copies `count` audio packets that are alike. */
static bool copy_audio_run(struct request *req, struct splice_file *file,
                           const struct packet *first, int64_t count)
{
    const struct region *media = &video_track(file->video)->media;
    struct range range = {first->offset, first->offset + count * first->size};
    if (!range_check(range, media->length, &req->error))
        return false;
    buffer_clear(&file->audio_bytes);
    uint8_t *bytes = buffer_extend(&file->audio_bytes, (size_t)range_length(range));
    if (!buffer_check(&file->audio_bytes, &req->error))
        return false;
    if (first->size) {
        if (!region_read_range(req, media, &hint_file, range, bytes))
            return false;
    }
    struct sample_run run = {.size = (uint32_t)first->size,
                             .count = (uint32_t)count,
                             .duration = (uint32_t)first->duration,
                             .description = (uint16_t)first->codec,
                             .sync = true};
    return add_run(file, AUDIO, run, &file->audio_bytes, &req->error);
}

/* Copies the audio that lies before `offset` in the source, which keeps the interleaving. */
static bool copy_audio(struct request *req, struct splice_file *file, int64_t offset)
{
    const struct samples *audio = &file->movie.from->audio.samples;
    while (file->next_audio < audio->count) {
        struct packet packet = samples_at(audio, file->next_audio);
        if (packet.offset >= offset)
            break;
        if (!request_check(req))
            return false;
        int64_t count = clamp64(LARGEST_AUDIO_RUN / max64(packet.size, 1), 1,
                                samples_alike(audio, file->next_audio));
        if (!copy_audio_run(req, file, &packet, count))
            return false;
        file->next_audio += count;
    }
    return true;
}

/* Adds the next video packet in decode order, which is shown at the time of the source's
 * `display_index`. Decode times are the sorted pts. */
static bool add_video(struct request *req, struct splice_file *file, const struct buffer *bytes,
                      int64_t display_index, int codec, bool sync)
{
    const struct order *order = video_order(file->video);
    int64_t turn = file->indexes.start + (int64_t)file->movie.tracks[VIDEO].count;
    if (turn >= file->indexes.end)
        return error_set(&req->error, EIO, "the splice has too many samples");
    int64_t dts = order_pts(order, turn);
    int64_t shift = order_pts(order, display_index) - dts;
    int64_t next =
        turn + 1 < file->indexes.end ? order_pts(order, turn + 1) : order_end(order, turn);
    if (llabs(shift) > INT32_MAX / 2 || next - dts > INT32_MAX)
        return error_set(&req->error, EREFUSED, "it pauses longer than MP4 can say");
    if (!copy_audio(req, file, video_packet(file->video, turn).offset))
        return false;
    struct sample_run run = {.size = (uint32_t)bytes->size,
                             .count = 1,
                             .duration = (uint32_t)(next - dts),
                             .shift = (int32_t)shift,
                             .description = (uint16_t)codec,
                             .sync = sync};
    return add_run(file, VIDEO, run, bytes, &req->error);
}

static void edit_video(struct splice_file *file)
{
    const struct video *video = file->video;
    const struct order *order = video_order(video);
    struct cut_track *track = &file->movie.tracks[VIDEO];
    int32_t least = 0;
    for (size_t i = 0; i < track->count; i++)
        least = (int32_t)min64(least, track->runs[i].shift);
    for (size_t i = 0; i < track->count; i++)
        track->runs[i].shift -= least;
    int64_t factor = file->movie.timescale / track->from->timescale;
    int64_t first = order_pts(order, video_display_index(video, 0));
    int64_t end = order_end(order, video_display_index(video, video_frame_count(video) - 1));
    track->start = first - order_pts(order, file->indexes.start) - least;
    track->duration = (end - first) * factor;
    /* In other containers the first pts is arbitrary, and no delay. */
    if (video_track(video)->plain_mp4)
        track->delay = max64(video_pts(video, first), 0) * factor;
}

static void edit_audio(struct splice_file *file)
{
    struct cut_track *track = &file->movie.tracks[AUDIO];
    const struct movie_track *from = track->from;
    int64_t end = min64(from->samples.duration, from->end);
    if (video_track(file->video)->plain_mp4) {
        int64_t delay = from->edited ? from->delay : 0;
        track->delay = rescale(delay, file->movie.timescale, file->movie.from->timescale);
        track->start = from->start;
    } else {
        /* The video has no delay, so the audio counts from its first frame. */
        int64_t first = audio_time_of(video_track(file->video), video_played_time(file->video, 0),
                                      from->timescale);
        track->start = max64(first, from->start);
        track->delay = rescale(track->start - first, file->movie.timescale, from->timescale);
    }
    track->duration = rescale(max64(end - track->start, 0), file->movie.timescale, from->timescale);
}

static bool finish_file(struct request *req, struct splice_file *file, struct range *out)
{
    if (!copy_audio(req, file, INT64_MAX))
        return false;
    edit_video(file);
    if (file->movie.track_count > AUDIO)
        edit_audio(file);
    struct buffer header = {0};
    header_write(&file->movie, &header);
    *out = (struct range){file->hole - (int64_t)header.size, file->hole + file->movie.payload_size};
    bool ok = seek_to(file, out->start, &req->error);
    if (ok)
        ok = write_bytes(file, &header, &req->error);
    buffer_free(&header);
    return ok;
}

struct splice {
    struct video *video;
    const struct transcode *how;
    struct splice_file file;
    struct buffer source, packet; /* what was read last, and what is to be added */
    int patch_codec;              /* of the packets that the current patch replaces */
    struct buffer carried;        /* the latest in-band sets of the source */
    int carried_codec;
    bool resuming; /* the latest packet that was added is a new one */
};

static void advance(const struct splice *splice)
{
    const struct transcode *how = splice->how;
    if (how->progress)
        how->progress(how->context,
                      video_stored_size(splice->video) / video_packet_count(splice->video));
}

/* The encoder gives units with start codes, and keeps its parameter sets apart. */
static bool put_encoded(const struct nal_config *nal, const AVCodecContext *codec,
                        const AVPacket *packet, struct buffer *out)
{
    struct cursor bytes = cursor_of(packet->data, (size_t)packet->size);
    if (nal->codec == NAL_NONE) {
        buffer_put(out, bytes.data, bytes.left);
        return true;
    }
    struct cursor sets = cursor_of(codec->extradata, (size_t)codec->extradata_size);
    if ((packet->flags & AV_PKT_FLAG_KEY) && !nal_put_delimited(nal, sets, out))
        return false;
    return nal_put_delimited(nal, bytes, out);
}

static bool add_encoded(struct request *req, void *context, const AVCodecContext *codec,
                        AVPacket *packet)
{
    struct splice *splice = context;
    if (packet->pts < 0 || packet->pts >= video_packet_count(splice->video))
        return error_set(&req->error, EIO, "the encoder gave a packet of no known frame");
    buffer_clear(&splice->packet);
    if (!put_encoded(video_nal(splice->video, splice->patch_codec), codec, packet, &splice->packet))
        return error_set(&req->error, EREFUSED,
                         "a new frame is too large for the video's NAL lengths");
    splice->resuming = true;
    advance(splice);
    return add_video(req, &splice->file, &splice->packet, packet->pts, splice->patch_codec,
                     packet->flags & AV_PKT_FLAG_KEY);
}

/* The result reads from `source`. */
static struct playback *play_gop(struct request *req, struct splice *splice, struct frames gop)
{
    struct cut cut = {.frames = gop};
    int64_t size;
    if (!cut_size(req, splice->video, &cut, &size))
        return NULL;
    buffer_clear(&splice->source);
    uint8_t *bytes = buffer_extend(&splice->source, (size_t)size);
    if (!buffer_check(&splice->source, &req->error))
        return NULL;
    if (!cut_read(req, splice->video, &cut, (struct range){0, size}, bytes))
        return NULL;
    return playback_new(demux_open_memory(req, buffer_cursor(&splice->source), DEMUX_STREAM_INFO),
                        &req->error);
}

static bool next_frame(struct request *req, struct playback *playback, const AVFrame **frame)
{
    if (!request_check(req))
        return false;
    if (!playback_next(req, playback, frame))
        return false;
    if (!*frame)
        return error_set(&req->error, EDAMAGED, "it doesn't decode");
    return true;
}

/* Encodes the GOP's frames, but none before `from`. The encoder's times are display indexes. */
static bool encode_gop(struct request *req, struct splice *splice, struct encoder *encoder,
                       struct frames gop, int64_t from)
{
    struct playback *playback = play_gop(req, splice, gop);
    if (!playback)
        return false;
    int64_t number = gop.first;
    for (; number < gop.end; number++) {
        const AVFrame *frame;
        if (!next_frame(req, playback, &frame))
            goto fail;
        if (number < from)
            continue;
        if (!encoder_put(req, encoder, frame, video_display_index(splice->video, number), 1))
            goto fail;
    }
    playback_free(playback);
    return true;

fail:
    playback_free(playback);
    return error_wrap(&req->error, "frame %lld", (long long)number);
}

static bool encode_gops(struct request *req, struct splice *splice, struct encoder *encoder,
                        struct frames patch)
{
    int64_t number;
    if (!video_gop_of_frame(req, splice->video, patch.first, &number))
        return false;
    for (struct frames gop = {0}; gop.end < patch.end; number++) {
        if (!video_gop(req, splice->video, number, &gop))
            return false;
        if (!encode_gop(req, splice, encoder, gop, patch.first))
            return false;
    }
    return encoder_finish(req, encoder);
}

static bool encode_patch(struct request *req, struct splice *splice, struct frames patch)
{
    const struct video *video = splice->video;
    const struct order *order = video_order(video);
    int64_t count = video_frame_count(video);
    struct encoder_setup setup = {.encoding = splice->how->encoding,
                                  .time_base = {1, 1},
                                  .frame_rate =
                                      av_d2q((double)count / video_seconds(video, count), 65535),
                                  .take = add_encoded,
                                  .context = splice,
                                  .in_order = !order->moves};
    setup.encoding.codec = encoder_codec_named(video_picture(video)->codec);
    int64_t first = order_packet(order, video_display_index(video, patch.first));
    splice->patch_codec = video_packet(video, first).codec;
    struct encoder *encoder = encoder_new(&setup, &req->error);
    if (!encoder)
        return false;
    bool ok = encode_gops(req, splice, encoder, patch);
    encoder_free(encoder);
    return ok;
}

/* Starts `packet` with what a decoder must know at the sync packet in `source`. */
static bool put_sets(struct splice *splice, int codec, struct error *err)
{
    const struct nal_config *nal = video_nal(splice->video, codec);
    if (nal->codec == NAL_NONE)
        return true;
    struct nal_head head = nal_head_parse(nal, buffer_cursor(&splice->source));
    if (head.has_sps || codec != splice->carried_codec)
        buffer_clear(&splice->carried);
    splice->carried_codec = codec;
    if (head.has_sps) {
        nal_put_sets(nal, buffer_cursor(&splice->source), &splice->carried);
    } else {
        if (!nal_put_stored_sets(nal, &splice->packet))
            return error_set(err, EREFUSED,
                             "a parameter set is too large for the video's NAL lengths");
        buffer_put(&splice->packet, splice->carried.data, splice->carried.size);
    }
    if (splice->resuming && nal->needs_x264_note && !head.x264_note.left) {
        struct cursor note = video_x264_note(splice->video);
        buffer_put(&splice->packet, note.data, note.left);
    }
    return buffer_check(&splice->carried, err);
}

/* Copies a packet unless its display index is below `replaced_below`. A sync packet that is
 * replaced is still read, as later ones may rely on its sets. */
static bool pass_packet(struct request *req, struct splice *splice, int64_t number,
                        int64_t replaced_below)
{
    struct video *video = splice->video;
    struct packet packet = video_packet(video, number);
    int64_t display_index = order_display_index(video_order(video), number);
    bool kept = display_index >= replaced_below;
    if (!kept && !packet.sync)
        return true;
    if (!request_check(req))
        return false;
    struct read_hint whole = {
        .use = READ_PAYLOAD, .unit = {0, video_track(video)->media.length}, .next = -1};
    buffer_clear(&splice->source);
    buffer_clear(&splice->packet);
    if (!video_read_packet(req, video, &whole, &packet, INT64_MAX, &splice->source))
        return false;
    if (packet.sync) {
        if (!put_sets(splice, packet.codec, &req->error))
            return false;
    }
    if (!kept)
        return true;
    if (splice->resuming)
        nal_break_link(video_nal(video, packet.codec), &splice->source);
    splice->resuming = false;
    buffer_put(&splice->packet, splice->source.data, splice->source.size);
    advance(splice);
    return add_video(req, &splice->file, &splice->packet, display_index, packet.codec, packet.sync);
}

/* A patch at either end of the video also replaces the packets that are hidden there. */
static struct range replaced_indexes(const struct video *video, struct frames patch)
{
    struct range indexes = {0, video_packet_count(video)};
    if (patch.first > 0)
        indexes.start = video_display_index(video, patch.first);
    if (patch.end < video_frame_count(video))
        indexes.end = video_display_index(video, patch.end);
    return indexes;
}

/* Hidden packets that a patch replaces have no successor in the file. */
static struct range written_indexes(const struct video *video, const struct patches *patches)
{
    struct range indexes = {0, video_packet_count(video)};
    int64_t frames = video_frame_count(video);
    if (patches->items[0].first == 0)
        indexes.start = video_display_index(video, 0);
    if (patches->items[patches->count - 1].end == frames)
        indexes.end = video_display_index(video, frames);
    return indexes;
}

static bool write_file(struct request *req, struct splice *splice, const struct patches *patches,
                       struct range *out)
{
    if (!begin_file(&splice->file, &req->error))
        return false;
    const struct frames *next = patches->items, *end = next + patches->count;
    int64_t replaced_below = 0;
    for (int64_t packet = 0; packet < video_packet_count(splice->video); packet++) {
        if (next < end && packet == replaced_indexes(splice->video, *next).start) {
            replaced_below = replaced_indexes(splice->video, *next).end;
            if (!encode_patch(req, splice, *next))
                return false;
            next++;
        }
        if (!pass_packet(req, splice, packet, replaced_below))
            return false;
    }
    return finish_file(req, &splice->file, out);
}

bool splice_write(struct request *req, struct video *video, const struct patches *patches,
                  const struct transcode *how, int descriptor, struct range *out)
{
    assert(patches->count > 0);
    struct splice splice = {
        .video = video,
        .how = how,
        .file = {.video = video,
                 .descriptor = descriptor,
                 .indexes = written_indexes(video, patches)},
    };
    bool ok = write_file(req, &splice, patches, out);
    free(splice.file.movie.tracks[VIDEO].runs);
    free(splice.file.movie.tracks[AUDIO].runs);
    buffer_free(&splice.file.audio_bytes);
    buffer_free(&splice.source);
    buffer_free(&splice.packet);
    buffer_free(&splice.carried);
    return ok;
}

static bool compare_next(struct request *req, struct playback *old, struct playback *spliced,
                         bool patched, bool ended)
{
    if (!request_check(req))
        return false;
    const AVFrame *expected, *found;
    if (!playback_next(req, old, &expected))
        return false;
    if (!playback_next(req, spliced, &found))
        return error_wrap(&req->error, "in the result");
    if (!expected != ended)
        return error_set(&req->error, EDAMAGED,
                         "the video doesn't decode to the frames that it lists");
    if (!found != ended || (!ended && !patched && !frames_have_same_pixels(expected, found)))
        return error_set(&req->error, EREFUSED,
                         "it would not keep its picture; rewrite the whole video instead");
    if (found && found->format != expected->format)
        return error_set(&req->error, EREFUSED,
                         "it would not keep its pixel format; rewrite the whole video instead");
    return true;
}

static bool compare_all(struct request *req, struct playback *old, struct playback *spliced,
                        const struct patches *patches, int64_t frames)
{
    const struct frames *patch = patches->items, *end = patch + patches->count;
    for (int64_t frame = 0; frame <= frames; frame++) {
        if (patch < end && frame == patch->end)
            patch++;
        bool patched = patch < end && frame >= patch->first;
        if (!compare_next(req, old, spliced, patched, frame == frames))
            return error_wrap(&req->error, "frame %lld", (long long)frame);
    }
    return true;
}

bool splice_check(struct request *req, const struct region *old, const struct region *spliced,
                  const struct patches *patches, int64_t frames)
{
    struct playback *before = playback_new(demux_open(req, old, DEMUX_STREAM_INFO), &req->error);
    if (!before)
        return false;
    struct playback *after = playback_new(demux_open(req, spliced, DEMUX_STREAM_INFO), &req->error);
    bool ok = false;
    if (after)
        ok = compare_all(req, before, after, patches, frames);
    playback_free(before);
    playback_free(after);
    return ok;
}
