#include "core/video/scan.h"

#include "core/io/read.h"
#include "core/media/demux.h"
#include "core/media/packet_parser.h"
#include "core/media/truncation.h"
#include "core/pack/index_format.h"

#include <stdlib.h>

enum { MOST_REORDERED = 16 };

struct scanner {
    const struct region *video;
    struct demux *demux;
    const char *obstacle;
    void (*progress)(void *context, int64_t bytes);
    void *context;
    int64_t passed;

    enum { BEFORE_ENTRY, RECOVERING, SHOWING } stage;
    int references_left; /* while recovering */
    int64_t least_pts;   /* earlier pictures lead the first one, and cannot be decoded */
    /* The latest pictures before the recovery. It may be shown before them, and so make them whole.
     */
    int64_t waiting[MOST_REORDERED];
    int64_t waiting_count;
    int sample;
    int64_t frame_count;
    bool hidden_sets;

    /* Filled while nothing stands in the way of an index. */
    struct range *ranges;
    int64_t *times;
    struct keyframe *keyframes;
    size_t range_count, range_capacity, time_capacity, keyframe_count, keyframe_capacity;
};

static void give_up_index(struct scanner *scanner, const char *obstacle)
{
    if (!scanner->obstacle)
        scanner->obstacle = obstacle;
}

static bool add_range(struct scanner *scanner, struct range range, struct error *err)
{
    size_t count = scanner->range_count;
    if (count && scanner->ranges[count - 1].end == range.start) {
        scanner->ranges[count - 1].end = range.end;
        return true;
    }
    if (count == INDEX_MOST_RANGES)
        give_up_index(scanner, "it has too many fragments");
    if (!array_reserve(&scanner->ranges, &scanner->range_capacity, count, sizeof range, err))
        return false;
    scanner->ranges[scanner->range_count++] = range;
    return true;
}

/* Walks the top-level boxes, if that is what the file is made of. */
static bool find_metadata(struct request *req, struct scanner *scanner)
{
    int64_t at = 0, length = scanner->video->length;
    bool has_ftyp = false, has_moov = false;
    while (at < length && !scanner->obstacle) {
        uint8_t bytes[16];
        struct range head = {at, min64(at + (int64_t)sizeof bytes, length)};
        if (!fetch_region(req, scanner->video, head, bytes))
            return false;
        struct cursor in = cursor_of(bytes, (size_t)range_length(head));
        int64_t size = cursor_be32(&in);
        uint32_t type = cursor_le32(&in);
        size = size == 1 ? (int64_t)cursor_be(&in, 8) : size == 0 ? length - at : size;
        int64_t header_size = range_length(head) - (int64_t)in.left;
        if (in.failed || size < header_size || size > length - at)
            break;
        bool opaque = type == MKTAG('m', 'd', 'a', 't') || type == MKTAG('f', 'r', 'e', 'e') ||
                      type == MKTAG('s', 'k', 'i', 'p');
        if (!add_range(scanner, (struct range){at, at + (opaque ? header_size : size)},
                       &req->error))
            return false;
        has_ftyp |= type == MKTAG('f', 't', 'y', 'p');
        has_moov |= type == MKTAG('m', 'o', 'o', 'v');
        at += size;
    }
    if (at < length && has_ftyp && !has_moov)
        return error_set(&req->error, EDAMAGED,
                         "truncated or unfinished: it has no whole moov box");
    if (at < length || !has_moov)
        give_up_index(scanner, "it is no well-formed MP4 or QuickTime file");
    return true;
}

static void count_waiting(struct scanner *scanner, int64_t recovery_pts)
{
    for (int64_t i = 0; i < min64(scanner->waiting_count, MOST_REORDERED); i++)
        scanner->frame_count += scanner->waiting[i] > recovery_pts;
    if (scanner->frame_count)
        give_up_index(scanner, "its first frame is no keyframe");
}

/* Whether a decoder that is given the whole stream can make this picture. */
static bool is_decodable(struct scanner *scanner, const AVPacket *packet,
                         const struct packet_facts *facts)
{
    if (scanner->stage == SHOWING) {
        if (facts->entry)
            scanner->least_pts = INT64_MIN;
        return packet->pts == AV_NOPTS_VALUE || packet->pts >= scanner->least_pts;
    }
    if (scanner->stage == BEFORE_ENTRY) {
        if (!facts->entry)
            return false;
        scanner->stage = RECOVERING;
        scanner->references_left = facts->recovery;
    }
    bool whole =
        facts->keyframe || (scanner->references_left == 0 && (facts->reference || facts->entry));
    if (!whole) {
        scanner->references_left -= facts->reference;
        if (!(packet->flags & AV_PKT_FLAG_DISCARD))
            scanner->waiting[scanner->waiting_count++ % MOST_REORDERED] = packet->pts;
        return false;
    }
    if (!facts->keyframe)
        count_waiting(scanner, packet->pts);
    scanner->stage = SHOWING;
    scanner->least_pts = facts->idr ? INT64_MIN : packet->pts;
    return true;
}

/* A parser may flag a packet that the tables don't, but only sync samples can start a GOP. */
static bool is_sync_sample(const struct scanner *scanner, const AVPacket *packet)
{
    const AVIndexEntry *entry = avformat_index_get_entry(scanner->demux->video, scanner->sample);
    return (packet->flags & AV_PKT_FLAG_KEY) &&
           (!entry || entry->pos != packet->pos || (entry->flags & AVINDEX_KEYFRAME));
}

static bool add_frame(struct scanner *scanner, const AVPacket *packet, bool keyframe,
                      struct error *err)
{
    size_t number = (size_t)scanner->frame_count++;
    if (packet->pts == AV_NOPTS_VALUE)
        give_up_index(scanner, "a frame has no timestamp");
    if (keyframe && !is_sync_sample(scanner, packet))
        give_up_index(scanner, "a keyframe is not marked as one");
    if (scanner->obstacle)
        return true;
    if (!array_reserve(&scanner->times, &scanner->time_capacity, number, sizeof(int64_t), err) ||
        !array_reserve(&scanner->keyframes, &scanner->keyframe_capacity, scanner->keyframe_count,
                       sizeof *scanner->keyframes, err))
        return false;
    scanner->times[number] = packet->pts;
    if (keyframe)
        scanner->keyframes[scanner->keyframe_count++] =
            (struct keyframe){.pts = packet->pts, .position = packet->pos};
    return true;
}

static bool take_packet(struct scanner *scanner, struct packet_parser *judge,
                        const AVPacket *packet, struct error *err)
{
    struct packet_facts facts;
    if (!packet_parser_parse(judge, packet, scanner->stage != SHOWING, &facts, err))
        return false;
    scanner->hidden_sets |= facts.hidden_sets;
    if (facts.second_field || !is_decodable(scanner, packet, &facts))
        return true;
    if (facts.misordered)
        give_up_index(scanner, "its timestamps misstate the order of its B-frames");
    return (packet->flags & AV_PKT_FLAG_DISCARD) || add_frame(scanner, packet, facts.keyframe, err);
}

static bool read_packets(struct request *req, struct scanner *scanner)
{
    const AVStream *video = scanner->demux->video;
    for (unsigned i = 0; i < scanner->demux->format->nb_streams; i++)
        if ((int)i != video->index)
            scanner->demux->format->streams[i]->discard = AVDISCARD_ALL;

    struct packet_parser *judge = packet_parser_new(video->codecpar, &req->error);
    AVPacket *packet = av_packet_alloc();
    bool ok = judge && (packet || error_memory(&req->error)), ended = false;
    while (ok && (ok = demux_read(req, scanner->demux, packet, &ended)) && !ended) {
        if (packet->stream_index != video->index)
            continue;
        ok = packet->size == 0 || take_packet(scanner, judge, packet, &req->error);
        scanner->sample++;
        if (scanner->progress && packet->pos - scanner->passed >= MIB(1)) {
            scanner->progress(scanner->context, packet->pos - scanner->passed);
            scanner->passed = packet->pos;
        }
    }
    av_packet_free(&packet);
    packet_parser_free(judge);
    return ok;
}

static int compare_times(const void *a, const void *b)
{
    return compare64(*(const int64_t *)a, *(const int64_t *)b);
}

static void number_keyframes(struct scanner *scanner)
{
    int64_t *times = scanner->times;
    struct keyframe *keyframes = scanner->keyframes;
    qsort(times, (size_t)scanner->frame_count, sizeof *times, compare_times);
    for (int64_t i = 1; i < scanner->frame_count; i++)
        if (times[i] == times[i - 1])
            give_up_index(scanner, "two frames have the same timestamp");
    for (size_t i = 0; i < scanner->keyframe_count; i++)
        FIND_FIRST(keyframes[i].frame, 0, scanner->frame_count, times[at] >= keyframes[i].pts);

    struct error ignored;
    if (scanner->keyframe_count == 0 || keyframes[0].frame != 0)
        give_up_index(scanner, "its first frame is no keyframe");
    else if (!index_check_entries(NULL, keyframes, (int64_t)scanner->keyframe_count,
                                  scanner->video->length, &ignored))
        give_up_index(scanner, "its keyframes are not stored in order");
}

static bool conclude(struct scanner *scanner, struct scan *out, struct error *err)
{
    if (scanner->frame_count == 0)
        return error_set(err, EDAMAGED, "its video has no frame that can be shown");
    if (!scanner->obstacle)
        number_keyframes(scanner);
    out->frame_count = scanner->frame_count;
    out->hidden_sets = scanner->hidden_sets;
    out->obstacle = scanner->obstacle;
    if (scanner->obstacle)
        return true;
    out->keyframes = keyframes_of_array(scanner->keyframes, (int64_t)scanner->keyframe_count,
                                        scanner->ranges, scanner->range_count, err);
    scanner->keyframes = NULL;
    scanner->ranges = NULL;
    return out->keyframes != NULL;
}

bool scan_video(struct request *req, const struct region *video, struct scan *out)
{
    return scan_video_with_progress(req, video, NULL, NULL, out);
}

bool scan_video_with_progress(struct request *req, const struct region *video,
                              void (*progress)(void *context, int64_t bytes), void *context,
                              struct scan *out)
{
    *out = (struct scan){0};
    if (video->length == 0)
        return error_set(&req->error, EDAMAGED, "the file is empty");
    struct scanner scanner = {.video = video, .progress = progress, .context = context};
    if (find_metadata(req, &scanner)) {
        /* An MP4's tables say all that is needed. */
        unsigned flags = scanner.obstacle ? DEMUX_STREAM_INFO | DEMUX_GENERATE_PTS : 0;
        scanner.demux = demux_open(req, video, flags);
    }
    bool ok = scanner.demux && read_packets(req, &scanner) &&
              truncation_check_frames(scanner.demux->video, video->length, &req->error) &&
              conclude(&scanner, out, &req->error);
    demux_free(scanner.demux);
    free(scanner.ranges);
    free(scanner.times);
    free(scanner.keyframes);
    return ok;
}
