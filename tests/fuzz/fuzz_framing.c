/* A stream for core/media/framing.h: a byte that picks the codec, then extradata and packets, each
 * after two bytes of its length. A packet's length is followed by a byte of flags and its times. */
#include "core/media/frame_times.h"
#include "core/media/framing.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_FRAMES = 256 };

static const enum AVCodecID codecs[] = {
    AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_MPEG2VIDEO, AV_CODEC_ID_MPEG4,
    AV_CODEC_ID_VP8,  AV_CODEC_ID_VP9,  AV_CODEC_ID_WMV2,       AV_CODEC_ID_THEORA,
};

static void describe(AVStream *stream, unsigned choice, struct cursor extradata)
{
    AVCodecParameters *codec = stream->codecpar;
    stream->time_base = (AVRational){1, 2};
    codec->codec_type = AVMEDIA_TYPE_VIDEO;
    codec->codec_id = codecs[choice % COUNT_OF(codecs)];
    codec->video_delay = choice >> 3 & 1;
    codec->width = codec->height = 64;
    codec->extradata = av_mallocz(extradata.left + AV_INPUT_BUFFER_PADDING_SIZE);
    REQUIRE(codec->extradata);
    codec->extradata_size = (int)extradata.left;
    if (extradata.left)
        memcpy(codec->extradata, extradata.data, extradata.left);
}

static int64_t take_time(struct cursor *in)
{
    uint8_t time = cursor_u8(in);
    return time ? time : AV_NOPTS_VALUE;
}

static void take_packet(struct cursor *in, AVPacket *packet)
{
    uint64_t size = cursor_be(in, 2);
    int flags = cursor_u8(in) & (AV_PKT_FLAG_KEY | AV_PKT_FLAG_DISCARD);
    int64_t pts = take_time(in), dts = take_time(in);
    struct cursor bytes = cursor_take(in, size);
    REQUIRE(av_new_packet(packet, (int)bytes.left) == 0);
    if (bytes.left)
        memcpy(packet->data, bytes.data, bytes.left);
    packet->flags = flags;
    packet->pts = pts;
    packet->dts = dts;
}

static void take_frames(struct framing *framing, struct frame_times *times)
{
    for (const struct framed *frame; (frame = framing_receive(framing));) {
        int64_t hidden = 0;
        for (int i = 0; i < frame->parts.hidden_count; i++)
            hidden += frame->parts.hidden_sizes[i];
        REQUIRE(hidden < frame->packet->size);
        REQUIRE(times->count || frame->facts.sync);
        if (times->count < MOST_FRAMES)
            times->frames[times->count++] = frame->facts;
    }
}

static void try_stream(const struct demux *demux, struct cursor in, AVPacket *packet)
{
    struct error err;
    struct frame_facts frames[MOST_FRAMES];
    struct frame_times times = {.frames = frames};
    struct framing *framing = framing_new(demux, false, &err);
    for (bool going = fuzz_accepted(framing, &err); going;) {
        bool ended = in.left == 0;
        if (!ended)
            take_packet(&in, packet);
        going = fuzz_accepted(framing_send(framing, ended ? NULL : packet, &err), &err) && !ended;
        take_frames(framing, &times);
    }
    framing_free(framing);
    struct stream_timing timing = stream_timing_of(demux, NULL);
    if (times.count == 0 || !fuzz_accepted(frame_times_make(&timing, &times, &err), &err))
        return;
    for (int64_t i = 0; i < times.count; i++)
        for (int64_t before = 0; before < i; before++)
            REQUIRE(frames[before].pts != frames[i].pts);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const containers[] = {"matroska", "mpegts", "avi", "h264"};
    av_log_set_level(AV_LOG_QUIET);
    struct cursor in = cursor_of(data, size);
    unsigned choice = cursor_u8(&in);
    struct demux demux = {.format = avformat_alloc_context()};
    AVPacket *packet = av_packet_alloc();
    REQUIRE(demux.format && packet);
    demux.video = avformat_new_stream(demux.format, NULL);
    REQUIRE(demux.video);
    describe(demux.video, choice, cursor_take(&in, cursor_be(&in, 2)));
    demux.format->iformat = av_find_input_format(containers[choice >> 4 & 3]);
    try_stream(&demux, in, packet);
    demux.format->iformat = NULL;
    avformat_free_context(demux.format);
    av_packet_free(&packet);
    return 0;
}
