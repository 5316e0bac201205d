#include "core/container/scan/recorder.h"

#include "core/base/text.h"
#include "core/container/mp4/movie.h"
#include "core/container/scan/annex_b.h"
#include "core/container/scan/description.h"
#include "core/container/scan/stored_parameters.h"
#include "core/container/scan/transport.h"
#include "core/io/files.h"

#include <libavutil/opt.h>

/* Literals stay in the recipes, and so in memory, up to this much. More goes to the spill. */
enum { MOST_LITERALS = 256 * 1024, LITERALS_PER_PACKET = 16 };
enum { LONGEST_HEADER = 256 }; /* that a container puts in front of a packet */
enum { ADTS_SYNC = 0xfff, ADTS_HEADER = 7, ADTS_CRC = 2 };
enum { ADDITION_ID_SIZE = 8, ALPHA_ID = 1 };

static struct stream_layout layout_of(const struct demux *demux, const AVStream *stream)
{
    int64_t stride = 0;
    if (stream && text_is(demux->format->iformat->name, "mpegts"))
        av_opt_get_int(demux->format->priv_data, "ts_packetsize", 0, &stride);
    if (stride < TRANSPORT_SIZE || stride > LONGEST_STRIDE)
        return (struct stream_layout){0};
    return (struct stream_layout){.stride = (int)stride, .pid = stream->id};
}

void recorder_begin(struct recorder *recorder, struct scan_window *window)
{
    struct record_summary *summary = &recorder->record->summary;
    const AVStream *streams[] = {recorder->demux->video, recorder->audio};
    if (summary->counts[SCANNED_VIDEO] == 0) {
        summary->timing = stream_timing_of(recorder->demux, recorder->audio);
        const int32_t *matrix = demux_display_matrix(recorder->demux->video);
        summary->has_matrix = matrix != NULL;
        if (matrix)
            memcpy(summary->matrix, matrix, sizeof summary->matrix);
        for (int i = 0; i < SCANNED_STREAMS; i++)
            summary->layouts[i] = layout_of(recorder->demux, streams[i]);
    }
    for (int i = 0; i < SCANNED_STREAMS; i++)
        recorder->matchers[i] =
            (struct matcher){window, summary->layouts[i], summary->next_places[i]};
}

void recorder_free(struct recorder *recorder)
{
    for (int i = 0; i < SCANNED_STREAMS; i++)
        matcher_free(&recorder->matchers[i]);
}

static struct cursor bytes_of(const AVPacket *packet)
{
    return cursor_of(packet->data, (size_t)packet->size);
}

static struct cursor side_data_of(const AVPacket *packet, enum AVPacketSideDataType type)
{
    size_t size = 0;
    const uint8_t *data = av_packet_get_side_data(packet, type, &size);
    return cursor_of(data, size);
}

/* With `in_mp4`, it tries whether an MP4 can hold the stream, and sets that to the answer. */
static bool describe(struct recorder *recorder, enum scanned_stream which, const AVPacket *packet,
                     bool *in_mp4, struct error *err)
{
    const AVStream *video = recorder->demux->video;
    struct buffer parameters = {0}, moov = {0};
    stored_parameters_put((which == SCANNED_VIDEO ? video : recorder->audio)->codecpar,
                          &parameters);
    bool ok = !*in_mp4 || description_make(video, recorder->audio, packet, &moov, err);
    struct stream_record *stream = &recorder->record->streams[which];
    record_add_description(
        stream, (struct recorded_description){buffer_cursor(&parameters), buffer_cursor(&moov)});
    stream->descriptions.failed |= parameters.failed || moov.failed;
    *in_mp4 = moov.size > 0;
    buffer_free(&parameters);
    buffer_free(&moov);
    return ok;
}

static bool has_start_codes(const AVCodecParameters *codec)
{
    struct cursor config = cursor_of(codec->extradata, (size_t)codec->extradata_size);
    if (codec->codec_id == AV_CODEC_ID_H264)
        return cursor_peek_be(config, 0, 1) != 1;
    return codec->codec_id == AV_CODEC_ID_HEVC && cursor_peek_be(config, 0, 3) <= 1;
}

static bool describe_video(struct recorder *recorder, const AVPacket *packet, struct error *err)
{
    const AVCodecParameters *codec = recorder->demux->video->codecpar;
    if (codec->codec_id == AV_CODEC_ID_NONE)
        return error_set(err, EREFUSED, "FFmpeg doesn't know its codec");
    if (codec->width <= 0 || codec->height <= 0)
        return error_set(err, EDAMAGED, "no frame near its start says how large the picture is");
    bool in_mp4 = true;
    if (!describe(recorder, SCANNED_VIDEO, packet, &in_mp4, err))
        return false;
    recorder->record->summary.layouts[SCANNED_VIDEO].annex_b = in_mp4 && has_start_codes(codec);
    return true;
}

/* The number of the description with this configuration, or else their count. */
static int find_description(const struct scan_record *record, struct cursor config, bool *found)
{
    struct cursor all = buffer_cursor(&record->streams[SCANNED_VIDEO].descriptions);
    int number = 0;
    for (*found = false; all.left; number++) {
        struct cursor parameters = record_take_description(&all).parameters;
        *found = cursor_equals(stored_parameters_extradata(parameters), config);
        if (*found)
            break;
    }
    return number;
}

static bool describe_again(struct recorder *recorder, const AVPacket *packet, struct cursor config,
                           bool *in_mp4, struct error *err)
{
    AVCodecParameters *codec = recorder->demux->video->codecpar;
    uint8_t *first = codec->extradata;
    int first_size = codec->extradata_size;
    codec->extradata = (uint8_t *)config.data;
    codec->extradata_size = (int)config.left;
    bool ok = describe(recorder, SCANNED_VIDEO, packet, in_mp4, err);
    codec->extradata = first;
    codec->extradata_size = first_size;
    return ok;
}

/* `*number` is the description of the frame before. */
static bool follow_configuration(struct recorder *recorder, const struct framed *frame, int *number,
                                 struct error *err)
{
    struct cursor config = side_data_of(frame->packet, AV_PKT_DATA_NEW_EXTRADATA);
    if (!config.left || !recorder->demux->video->codecpar->extradata_size)
        return true;
    bool usable;
    int before = *number;
    *number = find_description(recorder->record, config, &usable);
    if (!usable && *number < MOST_DESCRIPTIONS) {
        usable = true;
        if (!describe_again(recorder, frame->packet, config, &usable, err))
            return false;
    }
    if (!usable || (*number != before && !frame->facts.sync))
        return error_set(err, EREFUSED,
                         "the codec's configuration changes at packet %lld; re-encode it with "
                         "gopfs pack --codec",
                         (long long)recorder->record->summary.counts[SCANNED_VIDEO]);
    return true;
}

static bool find(struct request *req, struct recorder *recorder, enum scanned_stream which,
                 struct cursor bytes, int64_t position)
{
    int64_t read = recorder->matchers[which].window->farthest_read;
    struct range likely = {position, max64(read, position + (int64_t)bytes.left + LONGEST_HEADER)};
    return matcher_find(req, &recorder->matchers[which], bytes, likely);
}

static bool place_literal(struct recorder *recorder, struct step *step, struct error *err)
{
    struct record_summary *summary = &recorder->record->summary;
    int64_t packets = summary->counts[SCANNED_VIDEO] + summary->counts[SCANNED_AUDIO];
    if (summary->literal_size + step->length <= MOST_LITERALS + packets * LITERALS_PER_PACKET) {
        summary->literal_size += step->length;
        return true;
    }
    step->kind = STEP_SPILLED;
    step->skip = summary->spill_size;
    summary->spill_size += step->length;
    return file_write(recorder->spill, step->literal, (size_t)step->length, err);
}

/* Of the steps that were found. `*stored_at` becomes the start of the recipe's stored bytes. */
static bool add_recipe(struct recorder *recorder, enum scanned_stream which, int64_t growth,
                       int64_t *stored_at, struct error *err)
{
    struct record_summary *summary = &recorder->record->summary;
    struct buffer *out = &recorder->record->streams[which].recipes;
    struct matcher *matcher = &recorder->matchers[which];
    *stored_at = INT64_MAX;
    recipe_put_start(out, growth);
    for (size_t i = 0; i < matcher->count; i++) {
        struct step *step = &matcher->steps[i];
        step->last = i + 1 == matcher->count;
        if (step->kind != STEP_LITERAL)
            *stored_at = min64(*stored_at, step->stored.start);
        else if (!place_literal(recorder, step, err))
            return false;
        recipe_put_step(out, step, matcher->layout.stride, &summary->bases[which]);
    }
    if (*stored_at == INT64_MAX)
        *stored_at = summary->bases[which];
    summary->next_places[which] = matcher->next;
    matcher->count = 0;
    return true;
}

static struct cursor alpha_of(const struct recorder *recorder, const AVPacket *packet)
{
    enum AVCodecID codec = recorder->demux->video->codecpar->codec_id;
    struct cursor addition = side_data_of(packet, AV_PKT_DATA_MATROSKA_BLOCKADDITIONAL);
    if ((codec != AV_CODEC_ID_VP8 && codec != AV_CODEC_ID_VP9) ||
        cursor_be(&addition, ADDITION_ID_SIZE) != ALPHA_ID)
        return cursor_of(NULL, 0);
    return addition;
}

/* Returns the size of the whole. */
static int64_t convert_sizes(struct cursor bytes, struct packet_parts *parts)
{
    int64_t size = annex_b_converted_size(bytes);
    for (int i = 0; i < parts->hidden_count; i++) {
        struct cursor part = cursor_take(&bytes, (uint64_t)parts->hidden_sizes[i]);
        parts->hidden_sizes[i] = (int32_t)annex_b_converted_size(part);
    }
    return size;
}

bool recorder_add_frame(struct request *req, struct recorder *recorder, const struct framed *frame,
                        int64_t position)
{
    struct scan_record *record = recorder->record;
    struct cursor bytes = bytes_of(frame->packet), alpha = alpha_of(recorder, frame->packet);
    if (!find(req, recorder, SCANNED_VIDEO, bytes, position))
        return false;
    if (!find(req, recorder, SCANNED_VIDEO, alpha, position))
        return false;
    if (record->streams[SCANNED_VIDEO].descriptions.size == 0) {
        if (!describe_video(recorder, frame->packet, &req->error))
            return false;
    }
    struct recorded_frame recorded = {
        .facts = frame->facts, .parts = frame->parts, .codec = record->summary.last_frame.codec};
    recorded.parts.alpha_size = (int32_t)alpha.left;
    if (!follow_configuration(recorder, frame, &recorded.codec, &req->error))
        return false;
    int64_t size = (int64_t)bytes.left, stored_at;
    if (record->summary.layouts[SCANNED_VIDEO].annex_b)
        size = convert_sizes(bytes, &recorded.parts);
    if (size == 0)
        return error_set(&req->error, EDAMAGED, "packet %lld has no start code",
                         (long long)record->summary.counts[SCANNED_VIDEO]);
    if (!add_recipe(recorder, SCANNED_VIDEO, size - (int64_t)bytes.left, &stored_at, &req->error))
        return false;
    recorded.lead = stored_at - max64(position, 0);
    record_add_frame(record, &recorded);
    return true;
}

static size_t adts_header_size(struct cursor packet)
{
    uint64_t start = cursor_peek_be(packet, 0, 2);
    size_t size = start & 1 ? ADTS_HEADER : ADTS_HEADER + ADTS_CRC;
    return start >> 4 == ADTS_SYNC && size < packet.left ? size : 0;
}

static bool describe_audio(struct recorder *recorder, const AVPacket *packet, struct error *err)
{
    bool is_adts = recorder->audio->codecpar->codec_id == AV_CODEC_ID_AAC &&
                   adts_header_size(bytes_of(packet));
    /* Without a number for them, the channels are described in the packets. */
    bool in_mp4 = !is_adts || (cursor_peek_be(bytes_of(packet), 2, 2) >> 6 & 7);
    const AVCodecParameters *video = recorder->demux->video->codecpar;
    in_mp4 = in_mp4 && video->width > 0 && video->height > 0;
    if (!describe(recorder, SCANNED_AUDIO, packet, &in_mp4, err))
        return false;
    recorder->record->summary.strips_adts = is_adts && in_mp4;
    return true;
}

bool recorder_add_audio(struct request *req, struct recorder *recorder, const AVPacket *packet,
                        int64_t position, int64_t frames_before)
{
    struct scan_record *record = recorder->record;
    if (record->streams[SCANNED_AUDIO].descriptions.size == 0) {
        if (!describe_audio(recorder, packet, &req->error))
            return false;
    }
    struct cursor bytes = bytes_of(packet);
    if (record->summary.strips_adts)
        cursor_skip(&bytes, adts_header_size(bytes));
    if (!find(req, recorder, SCANNED_AUDIO, bytes, position))
        return false;
    int64_t stored_at;
    if (!add_recipe(recorder, SCANNED_AUDIO, 0, &stored_at, &req->error))
        return false;
    struct recorded_audio audio = audio_times_note(recorder->audio, packet);
    audio.stamp = (struct audio_stamp){packet->pts, frames_before};
    record_add_audio(record, &audio);
    return true;
}

static bool describe_listed(struct request *req, struct recorder *recorder,
                            enum scanned_stream which, struct range stored)
{
    AVPacket *packet = av_packet_alloc();
    if (!packet || av_new_packet(packet, (int)range_length(stored)) < 0) {
        av_packet_free(&packet);
        return error_memory(&req->error);
    }
    packet->stream_index =
        (which == SCANNED_VIDEO ? recorder->demux->video : recorder->audio)->index;
    bool ok = scan_window_read(req, recorder->matchers[which].window, stored, packet->data);
    if (ok && which == SCANNED_VIDEO)
        ok = describe_video(recorder, packet, &req->error);
    else if (ok)
        ok = describe_audio(recorder, packet, &req->error);
    av_packet_free(&packet);
    return ok;
}

bool recorder_add_listed(struct request *req, struct recorder *recorder, enum scanned_stream which,
                         struct range stored)
{
    struct scan_record *record = recorder->record;
    struct stream_record *stream = &record->streams[which];
    if (stream->descriptions.size == 0) {
        if (!describe_listed(req, recorder, which, stored))
            return false;
    }
    struct step step = {STEP_STORED, range_length(stored), stored, .last = true};
    recipe_put_start(&stream->recipes, 0);
    recipe_put_step(&stream->recipes, &step, 0, &record->summary.bases[which]);
    return true;
}
