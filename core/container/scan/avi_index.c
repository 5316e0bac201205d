#include "core/container/scan/avi_index.h"

#include "core/base/text.h"

#include <assert.h>

enum { CHUNK_HEADER = 8, CHUNK_SIZE_AT = 4, RIFF_HEADER = 12 };
enum { MOST_CHUNKS_AFTER = 256 };

bool avi_index_may_serve(struct request *req, const struct region *video, bool *may)
{
    uint8_t head[RIFF_HEADER] = {0};
    struct range range = {0, min64(RIFF_HEADER, video->length)};
    if (!region_read_range(req, video, &hint_metadata, range, head))
        return false;
    *may = memcmp(head, "RIFF", 4) == 0 && memcmp(head + 8, "AVI", 3) == 0;
    return true;
}

static struct range payload_of(AVStream *stream, int entry)
{
    const AVIndexEntry *chunk = avformat_index_get_entry(stream, entry);
    return (struct range){chunk->pos + CHUNK_HEADER, chunk->pos + CHUNK_HEADER + chunk->size};
}

static int64_t time_of(AVStream *stream, int entry)
{
    return avformat_index_get_entry(stream, entry)->timestamp;
}

/* DV has its sound inside the pictures, and a palette may change in chunks of its own. */
static bool has_plain_pictures(const AVCodecParameters *codec)
{
    const AVCodecDescriptor *descriptor = avcodec_descriptor_get(codec->codec_id);
    return descriptor && descriptor->props & AV_CODEC_PROP_INTRA_ONLY &&
           codec->codec_id != AV_CODEC_ID_DVVIDEO && codec->format != AV_PIX_FMT_PAL8 &&
           codec->format != AV_PIX_FMT_NONE && codec->bits_per_coded_sample != 8;
}

/* Of one sample of all channels; 0 unless it is PCM. */
static int sample_size_of(const AVCodecParameters *codec)
{
    bool is_pcm =
        codec->codec_id >= AV_CODEC_ID_PCM_S16LE && codec->codec_id < AV_CODEC_ID_ADPCM_IMA_QT;
    return is_pcm ? av_get_exact_bits_per_sample(codec->codec_id) / 8 * codec->ch_layout.nb_channels
                  : 0;
}

/* The chunks follow each other in the file, from time 0 on, and hold whole units. */
static bool is_orderly(AVStream *stream, int unit, int64_t file_size)
{
    int count = avformat_index_get_entries_count(stream);
    int64_t end = 0;
    for (int i = 0; i < count; i++) {
        int64_t position = avformat_index_get_entry(stream, i)->pos;
        if (position < end || position > file_size)
            return false;
        struct range payload = payload_of(stream, i);
        if (range_length(payload) <= 0 || range_length(payload) % unit)
            return false;
        end = payload.end;
    }
    return count > 0 && end <= file_size && time_of(stream, 0) == 0;
}

static bool says_enough(const struct recorder *recorder, int64_t file_size)
{
    AVStream *video = recorder->demux->video, *audio = recorder->audio;
    if (!text_is(recorder->demux->format->iformat->name, "avi") ||
        !has_plain_pictures(video->codecpar) || !is_orderly(video, 1, file_size))
        return false;
    if (!audio)
        return true;
    int unit = sample_size_of(audio->codecpar);
    if (unit <= 0 || !is_orderly(audio, unit, file_size))
        return false;
    int last = avformat_index_get_entries_count(audio) - 1;
    return time_of(audio, last) + range_length(payload_of(audio, last)) >= audio->nb_frames * unit;
}

static bool check_chunk(struct request *req, struct scan_window *window, struct range payload,
                        bool *agrees)
{
    struct cursor header =
        scan_window_peek(req, window, payload.start - CHUNK_HEADER, CHUNK_HEADER);
    if (header.failed)
        return false;
    cursor_skip(&header, CHUNK_SIZE_AT);
    *agrees = *agrees && cursor_le32(&header) == range_length(payload);
    return true;
}

static bool is_picture_chunk(struct cursor header, int stream)
{
    const char start[] = {(char)('0' + stream / 10), (char)('0' + stream % 10), 'd'};
    return cursor_starts_with(header, start, sizeof start);
}

/* Without an index the demuxer lists just the chunks that it has passed, and an index may lack
 * some. It has all if only empty ones follow its last picture, up to the header's count. */
static bool check_end(struct request *req, struct scan_window *window, AVStream *video,
                      bool *agrees)
{
    int last = avformat_index_get_entries_count(video) - 1;
    int64_t count = time_of(video, last) + 1, at = payload_of(video, last).end;
    for (int i = 0; i < MOST_CHUNKS_AFTER && *agrees; i++) {
        at += at % 2;
        struct cursor header = scan_window_peek(req, window, at, CHUNK_HEADER);
        if (header.failed)
            return false;
        if (header.left < CHUNK_HEADER)
            break;
        struct cursor rest = cursor_at(header, CHUNK_SIZE_AT);
        int64_t size = cursor_le32(&rest);
        if (is_picture_chunk(header, video->index)) {
            *agrees = size == 0;
            count++;
        }
        bool is_list =
            cursor_starts_with(header, "LIST", 4) || cursor_starts_with(header, "RIFF", 4);
        at += is_list ? RIFF_HEADER : CHUNK_HEADER + size;
    }
    *agrees = *agrees && count == video->nb_frames;
    return true;
}

static bool add_frames(struct request *req, struct recorder *recorder)
{
    AVStream *video = recorder->demux->video;
    for (int i = 0; i < avformat_index_get_entries_count(video); i++) {
        int64_t time = time_of(video, i);
        struct recorded_frame frame = {.facts = {time, time, .duration = 1, .sync = true}};
        if (!recorder_add_listed(req, recorder, SCANNED_VIDEO, payload_of(video, i)))
            return false;
        record_add_frame(recorder->record, &frame);
    }
    return true;
}

static bool add_audio(struct request *req, struct recorder *recorder)
{
    AVStream *audio = recorder->audio;
    AVRational per_sample = {1, audio->codecpar->sample_rate};
    int64_t done = 0, unit = sample_size_of(audio->codecpar);
    assert(unit > 0);
    for (int i = 0; i < avformat_index_get_entries_count(audio); i++) {
        struct range payload = payload_of(audio, i);
        struct recorded_audio packet = {.stamp.pts =
                                            av_rescale_q(done, per_sample, audio->time_base),
                                        .samples = range_length(payload) / unit};
        if (!recorder_add_listed(req, recorder, SCANNED_AUDIO, payload))
            return false;
        record_add_audio(recorder->record, &packet);
        done += packet.samples;
    }
    return true;
}

bool avi_index_record(struct request *req, struct recorder *recorder)
{
    struct scan_window *window = recorder->matchers[SCANNED_VIDEO].window;
    AVStream *video = recorder->demux->video;
    if (!says_enough(recorder, window->video.length))
        return true;
    bool agrees = true;
    if (!check_end(req, window, video, &agrees))
        return false;
    const int ends[] = {avformat_index_get_entries_count(video) - 1, 0};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (!check_chunk(req, window, payload_of(video, ends[i]), &agrees))
            return false;
    if (!agrees)
        return true;
    if (!add_frames(req, recorder))
        return false;
    if (recorder->audio) {
        if (!add_audio(req, recorder))
            return false;
    }
    recorder->record->summary.complete = true;
    return true;
}
