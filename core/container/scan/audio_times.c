/* Matroska and FLV round times to milliseconds, which is dozens of samples. So a packet starts
 * where the one before it ends unless its time belies that, and its length comes from its own
 * bytes. */
#include "core/container/scan/audio_times.h"

#include "core/media/dvd_pcm.h"

#include <libavcodec/vorbis_parser.h>

enum {
    SKIP_SAMPLES_SIZE = 10,
    OPUS_RATE = 48000,
    ROUNDINGS_A_SECOND = 500,
    DVD_SLACKS_A_SECOND = 50
};

/* RFC 6716, section 3.1. */
static int64_t opus_samples(struct cursor packet)
{
    static const int speech[] = {480, 960, 1920, 2880};
    uint64_t contents = cursor_peek_be(packet, 0, 1);
    uint64_t mode = contents >> 3, code = contents & 3;
    int64_t frame = mode < 12   ? speech[mode & 3]
                    : mode < 16 ? 480 << (mode & 1)
                                : 120 << (mode & 3);
    if (code == 3)
        return frame * (int64_t)(cursor_peek_be(packet, 1, 1) & 63);
    return code == 0 ? frame : 2 * frame;
}

/* 0 if it is unknown. The last packet of a lossless codec may have fewer. */
static int64_t samples_of(AVCodecParameters *codec, struct cursor packet)
{
    enum { ALAC_LENGTH_AT = 12, WAVPACK_LENGTH_AT = 20 };
    struct cursor setup = cursor_of(codec->extradata, (size_t)codec->extradata_size);
    switch (codec->codec_id) {
    case AV_CODEC_ID_VORBIS:
        return 0;
    case AV_CODEC_ID_OPUS:
        return rescale(opus_samples(packet), codec->sample_rate, OPUS_RATE);
    case AV_CODEC_ID_FLAC:
        /* Its least and its greatest size of a block. */
        if (cursor_peek_be(setup, 0, 2) != cursor_peek_be(setup, 2, 2))
            return 0;
        return (int64_t)cursor_peek_be(setup, 0, 2);
    case AV_CODEC_ID_PCM_DVD:
        return max64((int64_t)packet.left - DVD_PCM_HEADER, 0);
    case AV_CODEC_ID_ALAC:
        return (int64_t)cursor_peek_be(setup, ALAC_LENGTH_AT, 4);
    case AV_CODEC_ID_WAVPACK:
        cursor_skip(&packet, WAVPACK_LENGTH_AT);
        return cursor_le32(&packet);
    default:
        return max64(av_get_audio_frame_duration2(codec, (int)packet.left), 0);
    }
}

struct recorded_audio audio_times_note(const AVStream *stream, const AVPacket *packet)
{
    struct cursor bytes = cursor_of(packet->data, (size_t)packet->size);
    struct recorded_audio audio = {.samples = samples_of(stream->codecpar, bytes),
                                   .duration = packet->duration};
    if (stream->codecpar->codec_id == AV_CODEC_ID_VORBIS)
        audio.first_byte = (uint8_t)cursor_peek_be(bytes, 0, 1);
    size_t size;
    const uint8_t *skips = av_packet_get_side_data(packet, AV_PKT_DATA_SKIP_SAMPLES, &size);
    if (skips && size >= SKIP_SAMPLES_SIZE) {
        struct cursor in = cursor_of(skips, size);
        audio.skip_start = cursor_le32(&in);
        audio.skip_end = cursor_le32(&in);
    }
    return audio;
}

void audio_clock_free(struct audio_clock *clock)
{
    av_vorbis_parse_free(&clock->vorbis);
}

static int64_t in_samples(const struct audio_clock *clock, int64_t time)
{
    return rescale(time, (int64_t)clock->time_base.num * clock->codec->sample_rate,
                   clock->time_base.den);
}

static bool is_vorbis(const struct audio_clock *clock)
{
    return clock->codec->codec_id == AV_CODEC_ID_VORBIS;
}

static int64_t vorbis_samples(struct audio_clock *clock, uint8_t first_byte)
{
    if (clock->seen == 0)
        clock->vorbis = av_vorbis_parse_init(clock->codec->extradata, clock->codec->extradata_size);
    if (!clock->vorbis)
        return 0;
    int header = 0;
    return max64(av_vorbis_parse_frame_flags(clock->vorbis, &first_byte, 1, &header), 0);
}

static int64_t dvd_samples(struct audio_clock *clock, int64_t size)
{
    struct dvd_pcm_block block = dvd_pcm_block_of(clock->codec);
    int64_t bytes = clock->dvd_bytes + clamp64(size, 0, INT32_MAX);
    clock->dvd_bytes = bytes % block.size;
    return bytes / block.size * block.samples;
}

/* It must see each packet once, in order. */
static int64_t exact_length(struct audio_clock *clock, const struct recorded_audio *packet)
{
    if (is_vorbis(clock))
        return vorbis_samples(clock, packet->first_byte);
    if (clock->codec->codec_id == AV_CODEC_ID_PCM_DVD)
        return dvd_samples(clock, packet->samples);
    return packet->samples;
}

/* The samples at the stream's start that only prime the decoder. */
static int64_t priming_of(const struct audio_clock *clock, const struct recorded_audio *first)
{
    if (first->skip_start)
        return first->skip_start;
    return clock->codec->codec_id == AV_CODEC_ID_OPUS ? max64(clock->codec->initial_padding, 0) : 0;
}

/* A container times the first sample after any priming, and the demuxer goes back from there by
 * whole ticks. */
static int64_t stated_start(const struct audio_clock *clock, int64_t pts, int64_t priming)
{
    int64_t ticks = rescale(priming, clock->time_base.den,
                            (int64_t)clock->time_base.num * clock->codec->sample_rate);
    return in_samples(clock, pts + ticks) - priming;
}

/* The first packet of Vorbis gives no sound, so it is the second one's time that counts. Both of
 * two times may be off by a millisecond, also in a copy of such a file. The time of DVD PCM is that
 * of a sample somewhere in the packet. */
static bool follows_last(const struct audio_clock *clock, int64_t start)
{
    bool is_dvd = clock->codec->codec_id == AV_CODEC_ID_PCM_DVD;
    int64_t slack = clock->codec->sample_rate / (is_dvd ? DVD_SLACKS_A_SECOND : ROUNDINGS_A_SECOND);
    slack = max64(slack, in_samples(clock, 1));
    return clock->last_is_exact && !(is_vorbis(clock) && clock->seen == 1) &&
           llabs(start - clock->last.end) <= slack;
}

static bool place(struct audio_clock *clock, const struct recorded_audio *packet, int64_t samples,
                  struct range *times)
{
    int64_t priming = clock->seen == 0 ? priming_of(clock, packet) : 0;
    bool timed = packet->stamp.pts != AV_NOPTS_VALUE;
    if (!timed && !clock->last_is_exact)
        return false;
    int64_t start = clock->last.end;
    if (timed)
        start = stated_start(clock, packet->stamp.pts, priming) - clock->origin;
    if (follows_last(clock, start))
        start = clock->last.end;
    /* A second before the first frame is more than any decoder needs to settle. */
    if (start < -clock->codec->sample_rate)
        return false;
    if (clock->count && (start <= clock->last.start || start - clock->last.start > INT32_MAX))
        return false;
    int64_t length = samples ? samples : in_samples(clock, packet->duration);
    *times = (struct range){start, start + clamp64(length, 0, INT32_MAX)};
    if (clock->count++ == 0)
        clock->audible.start = start + priming;
    clock->audible.end = packet->skip_end ? times->end - packet->skip_end : INT64_MAX;
    clock->audible.end = max64(clock->audible.end, clock->audible.start);
    clock->last = *times;
    clock->last_is_exact = samples > 0;
    return true;
}

bool audio_times_place(struct audio_clock *clock, const struct recorded_audio *packet,
                       struct range *times)
{
    bool placed = place(clock, packet, exact_length(clock, packet), times);
    clock->seen++;
    return placed;
}
