/* Every kind of track against libavformat, which also writes the videos. */
#include "core/container/track_open.h"
#include "tests/unit/io_fixture.h"

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>

enum { FRAMES = 70, WIDTH = 64, HEIGHT = 48, RATE = 25, SAMPLE_RATE = 48000 };

struct kind {
    const char *file, *options;
    enum AVCodecID codec;
    int gop, b_frames;
    bool audio;
    bool plain_mp4; /* else it has fragments, or is scanned */
    int hidden;     /* frames at the start that an edit list hides */
};

static const struct kind kinds[] = {
    {"plain.mp4", .codec = AV_CODEC_ID_MPEG4, .gop = 12, .plain_mp4 = true},
    {"reordered.mp4", "movflags=faststart", AV_CODEC_ID_MPEG4, .gop = 12, .b_frames = 2,
     .audio = true, .plain_mp4 = true},
    {"edited.mp4", .codec = AV_CODEC_ID_MPEG4, .gop = 12, .plain_mp4 = true, .hidden = 5},
    {"all_sync.mov", .codec = AV_CODEC_ID_MPEG2VIDEO, .gop = 1, .audio = true, .plain_mp4 = true},
    {"fragments.mp4", "movflags=frag_keyframe+empty_moov", AV_CODEC_ID_MPEG4, .gop = 12},
    {"reordered.mkv", .codec = AV_CODEC_ID_MPEG4, .gop = 12, .b_frames = 2, .audio = true},
    {"reordered.ts", .codec = AV_CODEC_ID_MPEG2VIDEO, .gop = 12, .b_frames = 2},
    {"plain.avi", .codec = AV_CODEC_ID_MPEG4, .gop = 12},
    {"padded.m2ts", .codec = AV_CODEC_ID_MPEG2VIDEO, .gop = 12},
    {"foreign.flv", .codec = AV_CODEC_ID_FLV1, .gop = 12},
    {"foreign.nut", .codec = AV_CODEC_ID_FFV1, .gop = 12},
    {"indexed.avi", .codec = AV_CODEC_ID_FFVHUFF, .gop = 1},
};

struct writer {
    AVFormatContext *format;
    AVCodecContext *encoders[2]; /* by stream: video, then audio */
};

static void add_stream(struct writer *writer, AVCodecContext *encoder)
{
    if (writer->format->oformat->flags & AVFMT_GLOBALHEADER)
        encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    assert_int_equal(avcodec_open2(encoder, NULL, NULL), 0);
    AVStream *stream = avformat_new_stream(writer->format, NULL);
    assert_non_null(stream);
    stream->time_base = encoder->time_base;
    assert_int_equal(avcodec_parameters_from_context(stream->codecpar, encoder), 0);
    writer->encoders[stream->index] = encoder;
}

static void add_streams(struct writer *writer, const struct kind *kind)
{
    AVCodecContext *video = avcodec_alloc_context3(avcodec_find_encoder(kind->codec));
    video->width = WIDTH;
    video->height = HEIGHT;
    video->pix_fmt = AV_PIX_FMT_YUV420P;
    video->time_base = (AVRational){1, RATE};
    video->gop_size = kind->gop;
    video->max_b_frames = kind->b_frames;
    add_stream(writer, video);
    if (!kind->audio)
        return;
    AVCodecContext *audio = avcodec_alloc_context3(avcodec_find_encoder(AV_CODEC_ID_AAC));
    audio->sample_fmt = AV_SAMPLE_FMT_FLTP;
    audio->sample_rate = SAMPLE_RATE;
    audio->time_base = (AVRational){1, SAMPLE_RATE};
    av_channel_layout_default(&audio->ch_layout, 1);
    add_stream(writer, audio);
}

/* Frees the frame. NULL ends the stream. */
static void encode(struct writer *writer, int stream, AVFrame *frame)
{
    AVCodecContext *encoder = writer->encoders[stream];
    assert_int_equal(avcodec_send_frame(encoder, frame), 0);
    av_frame_free(&frame);
    AVPacket *packet = av_packet_alloc();
    while (avcodec_receive_packet(encoder, packet) == 0) {
        packet->stream_index = stream;
        packet->duration = max64(packet->duration, 1);
        av_packet_rescale_ts(packet, encoder->time_base,
                             writer->format->streams[stream]->time_base);
        assert_int_equal(av_interleaved_write_frame(writer->format, packet), 0);
    }
    av_packet_free(&packet);
}

static AVFrame *make_picture(int number, int64_t pts)
{
    AVFrame *frame = av_frame_alloc();
    frame->format = AV_PIX_FMT_YUV420P;
    frame->width = WIDTH;
    frame->height = HEIGHT;
    frame->pts = pts;
    assert_int_equal(av_frame_get_buffer(frame, 0), 0);
    for (int plane = 0; plane < 3; plane++)
        for (int y = 0; y < (plane ? HEIGHT / 2 : HEIGHT); y++)
            for (int x = 0; x < frame->linesize[plane]; x++)
                frame->data[plane][y * frame->linesize[plane] + x] = (uint8_t)(x + 2 * y + number);
    return frame;
}

static AVFrame *make_silence(const AVCodecContext *encoder, int64_t pts)
{
    AVFrame *frame = av_frame_alloc();
    frame->format = encoder->sample_fmt;
    frame->nb_samples = encoder->frame_size;
    frame->pts = pts;
    av_channel_layout_default(&frame->ch_layout, 1);
    assert_int_equal(av_frame_get_buffer(frame, 0), 0);
    memset(frame->data[0], 0, (size_t)frame->linesize[0]);
    return frame;
}

static void write_video(const struct kind *kind)
{
    struct writer writer = {0};
    AVDictionary *options = NULL;
    assert_int_equal(avformat_alloc_output_context2(&writer.format, NULL, NULL, kind->file), 0);
    add_streams(&writer, kind);
    assert_int_equal(av_dict_parse_string(&options, kind->options, "=", ":", 0), 0);
    assert_true(avio_open(&writer.format->pb, kind->file, AVIO_FLAG_WRITE) >= 0);
    assert_true(avformat_write_header(writer.format, &options) >= 0);

    for (int number = 0; number < FRAMES; number++)
        encode(&writer, 0, make_picture(number, number - kind->hidden));
    encode(&writer, 0, NULL);
    if (kind->audio) {
        const AVCodecContext *audio = writer.encoders[1];
        for (int pts = 0; pts < SAMPLE_RATE * FRAMES / RATE; pts += audio->frame_size)
            encode(&writer, 1, make_silence(audio, pts));
        encode(&writer, 1, NULL);
    }

    assert_true(av_write_trailer(writer.format) >= 0);
    avio_closep(&writer.format->pb);
    avformat_free_context(writer.format);
    avcodec_free_context(&writer.encoders[0]);
    avcodec_free_context(&writer.encoders[1]);
    av_dict_free(&options);
}

/* One video, as our track and as libavformat give it. */
struct subject {
    const struct kind *kind;
    struct track *track;
    struct buffer first_bytes;
    AVFormatContext *format;
    AVPacket *expected[FRAMES];
};

static void read_expected(struct subject *subject)
{
    subject->format = avformat_alloc_context();
    subject->format->flags |= AVFMT_FLAG_GENPTS;
    assert_int_equal(avformat_open_input(&subject->format, subject->kind->file, NULL, NULL), 0);
    assert_true(avformat_find_stream_info(subject->format, NULL) >= 0);
    int count = 0;
    AVPacket *packet = av_packet_alloc();
    for (; av_read_frame(subject->format, packet) == 0; av_packet_unref(packet)) {
        if (packet->stream_index != 0)
            continue;
        assert_in_range(count, 0, FRAMES - 1);
        subject->expected[count++] = av_packet_clone(packet);
    }
    av_packet_free(&packet);
    assert_int_equal(count, FRAMES);
}

static struct track *open_track(struct request *req, const char *file, struct buffer *first_bytes)
{
    struct source *source = open_source(file);
    struct track *track = track_open(req, region_of(source), source->id, NULL, first_bytes);
    source_release(source);
    return track;
}

static void for_each_kind(void (*check)(const struct subject *subject))
{
    av_log_set_level(AV_LOG_QUIET);
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        print_message("%s\n", kind->file);
        write_video(kind);
        struct subject subject = {.kind = kind};
        read_expected(&subject);
        subject.track = open_track(&attempt, kind->file, &subject.first_bytes);
        if (!subject.track) {
            fail_msg("%s", attempt.error.text);
            return;
        }
        assert_int_equal(subject.track->plain_mp4, kind->plain_mp4);
        assert_int_equal(subject.track->count, FRAMES);
        check(&subject);
        for (int i = 0; i < FRAMES; i++)
            av_packet_free(&subject.expected[i]);
        avformat_close_input(&subject.format);
        buffer_free(&subject.first_bytes);
        track_free(subject.track);
    }
}

static int64_t origin_of(const struct track *track)
{
    if (!track->clock.from_edit)
        return track->clock.origin;
    int64_t origin = INT64_MAX;
    for (int i = 0; i < FRAMES; i++) {
        int64_t pts = track_packet(track, i).pts;
        if (pts >= track->ops->edit(track).start)
            origin = min64(origin, pts);
    }
    return origin;
}

static void check_times(const struct subject *subject)
{
    const struct track *track = subject->track;
    AVRational time_base = subject->format->streams[0]->time_base;
    assert_int_equal(track->clock.tick, time_base.num);
    assert_int_equal(track->timescale, time_base.den);
    struct range edit = track->ops->edit(track);
    int64_t origin = origin_of(track);
    int hidden = 0;
    for (int i = 0; i < FRAMES; i++) {
        const AVPacket *expected = subject->expected[i];
        int64_t pts = track_packet(track, i).pts;
        assert_int_equal((pts - origin) / track->clock.tick + track->clock.base, expected->pts);
        bool outside = pts < edit.start || pts >= edit.end;
        assert_int_equal(outside, (expected->flags & AV_PKT_FLAG_DISCARD) != 0);
        hidden += outside;
        if (track->in_order && i > 0)
            assert_true(expected->pts >= subject->expected[i - 1]->pts);
    }
    assert_int_equal(hidden, subject->kind->hidden);
}

TEST(times_and_edits_are_libavformats)
{
    for_each_kind(check_times);
}

static void check_syncs(const struct subject *subject)
{
    const struct track *track = subject->track;
    int64_t sync = -1;
    for (int i = 0; i < FRAMES; i++) {
        bool key = subject->expected[i]->flags & AV_PKT_FLAG_KEY;
        sync += key;
        assert_int_equal(track_packet(track, i).sync, key);
        assert_int_equal(track_is_sync(track, i), key);
        assert_int_equal(track_sync_before(track, i), sync);
        if (!key)
            continue;
        assert_int_equal(track_sync(track, sync), i);
        assert_int_equal(track_position(track, sync), subject->expected[i]->pos);
    }
    assert_int_equal(track->sync_count, sync + 1);
    assert_true(track->sync_count > 1);
}

TEST(sync_packets_and_their_positions_are_libavformats)
{
    for_each_kind(check_syncs);
}

static void check_read(const struct subject *subject, const struct read_hint *hint, int number,
                       int64_t most)
{
    const AVPacket *expected = subject->expected[number];
    struct packet packet = track_packet(subject->track, number);
    struct buffer bytes = {0};
    buffer_put_text(&bytes, "before");
    assert_true(track_read(&attempt, subject->track, hint, &packet, most, &bytes));
    assert_int_equal(bytes.size, 6 + min64(expected->size, most));
    assert_memory_equal(bytes.data, "before", 6);
    assert_memory_equal(bytes.data + 6, expected->data, bytes.size - 6);
    buffer_free(&bytes);
}

static void check_bytes(const struct subject *subject)
{
    /* Most packets lie outside its unit. */
    struct read_hint hint = {
        .use = READ_PAYLOAD, .unit = track_cover(subject->track, 10, 20), .next = -1};
    for (int i = 0; i < FRAMES; i++) {
        check_read(subject, &hint, i, INT64_MAX);
        check_read(subject, &hint_metadata, i, 5);
    }
    const AVPacket *first = subject->expected[0];
    assert_in_range(subject->first_bytes.size, subject->kind->plain_mp4, first->size);
    assert_memory_equal(subject->first_bytes.data, first->data, subject->first_bytes.size);
}

TEST(packets_have_libavformats_bytes)
{
    for_each_kind(check_bytes);
}

static void check_table(const struct subject *subject)
{
    const struct track *track = subject->track;
    for (int first = 0; first < FRAMES; first += 7) {
        struct packet packets[FRAMES];
        int64_t pts[FRAMES];
        track_packets(track, first, FRAMES - first, packets);
        track_pts(track, first, FRAMES - first, pts);
        struct range cover = track_cover(track, first, FRAMES - 1);
        for (int i = first; i < FRAMES; i++) {
            const struct packet *packet = &packets[i - first];
            struct packet alone = track_packet(track, i);
            assert_int_equal(packet->number, i);
            assert_int_equal(packet->size, subject->expected[i]->size);
            assert_int_equal(track_size(track, i), subject->expected[i]->size);
            assert_int_equal(packet->offset, alone.offset);
            assert_int_equal(packet->sync, alone.sync);
            assert_int_equal(packet->pts, alone.pts);
            assert_int_equal(pts[i - first], alone.pts);
            assert_in_range(packet->offset, cover.start, cover.end - packet->size);
        }
    }
}

TEST(the_table_is_the_same_from_any_start)
{
    for_each_kind(check_table);
}

static void check_parameters(const struct subject *subject)
{
    const struct track *track = subject->track;
    assert_int_equal(track->codec_count, 1);
    assert_int_equal(track->codecs[0].width, WIDTH);
    assert_int_equal(track->codecs[0].height, HEIGHT);
    struct track_parameters video;
    assert_true(track->ops->parameters(&attempt, track, 0, &video));
    assert_int_equal(video.codec->codec_id, subject->kind->codec);
    assert_false(video.skewed || video.orientation.transpose);

    /* They and the first packet are all that a decoder needs. */
    AVCodecContext *decoder = avcodec_alloc_context3(avcodec_find_decoder(video.codec->codec_id));
    AVFrame *frame = av_frame_alloc();
    assert_int_equal(avcodec_parameters_to_context(decoder, video.codec), 0);
    assert_int_equal(avcodec_open2(decoder, NULL, NULL), 0);
    subject->expected[0]->flags &= ~AV_PKT_FLAG_DISCARD;
    assert_int_equal(avcodec_send_packet(decoder, subject->expected[0]), 0);
    assert_int_equal(avcodec_send_packet(decoder, NULL), 0);
    assert_int_equal(avcodec_receive_frame(decoder, frame), 0);
    assert_int_equal(frame->width, WIDTH);
    av_frame_free(&frame);
    avcodec_free_context(&decoder);
    avcodec_parameters_free(&video.codec);

    assert_int_equal(track->has_audio, subject->kind->audio);
    if (!track->has_audio)
        return;
    AVCodecParameters *audio = track->ops->audio_parameters(&attempt, track);
    assert_non_null(audio);
    assert_int_equal(audio->codec_id, AV_CODEC_ID_AAC);
    assert_int_equal(audio->sample_rate, SAMPLE_RATE);
    avcodec_parameters_free(&audio);
}

TEST(a_track_carries_its_codecs_parameters)
{
    for_each_kind(check_parameters);
}

static void check_bounds(const struct subject *subject)
{
    const struct track *track = subject->track;
    struct packet packet = track_packet(track, FRAMES - 1);
    struct buffer bytes = {0};
    packet.offset = track->media.length - packet.size + 1;
    assert_false(track_read(&attempt, track, &hint_metadata, &packet, INT64_MAX, &bytes));
    assert_int_equal(attempt.error.code, EDAMAGED);
    assert_int_equal(bytes.size, 0);
}

TEST(a_packet_past_the_end_is_damage)
{
    for_each_kind(check_bounds);
}

TEST(a_cancelled_scan_is_not_remembered)
{
    const struct kind kind = {"video.mkv", .codec = AV_CODEC_ID_MPEG4, .gop = 12};
    write_video(&kind);
    struct buffer first_bytes = {0};
    struct request cancelled = request_root();
    request_cancel(&cancelled);
    assert_null(open_track(&cancelled, kind.file, &first_bytes));
    assert_int_equal(cancelled.error.code, ECANCELED);
    struct track *track = open_track(&attempt, kind.file, &first_bytes);
    assert_non_null(track);
    assert_int_equal(track->count, FRAMES);
    track_free(track);
    buffer_free(&first_bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(times_and_edits_are_libavformats),
        IO_TEST(sync_packets_and_their_positions_are_libavformats),
        IO_TEST(packets_have_libavformats_bytes),
        IO_TEST(the_table_is_the_same_from_any_start),
        IO_TEST(a_track_carries_its_codecs_parameters),
        IO_TEST(a_packet_past_the_end_is_damage),
        IO_TEST(a_cancelled_scan_is_not_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
