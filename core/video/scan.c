#include "core/video/scan.h"

#include "core/base/text.h"
#include "core/container/mp4/box.h"
#include "core/io/read.h"
#include "core/media/demux.h"
#include "core/media/packet_parser.h"
#include "core/media/truncation.h"
#include "core/pack/index_format.h"
#include "core/video/presentation.h"

#include <stdlib.h>

struct scanner {
    const struct region *video;
    struct demux *demux;
    const char *obstacle;
    void (*progress)(void *context, int64_t bytes);
    void *context;
    int64_t passed;

    struct presentation presentation;
    int packet_count;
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

/* Sets the size of the box at `at`, which is 0 if no whole one is there. */
static bool read_box(struct request *req, const struct region *video, int64_t at,
                     struct box_header *box, int64_t *size)
{
    if (!request_check(req))
        return false;
    uint8_t bytes[LONGEST_BOX_HEADER];
    struct range head = {at, min64(at + LONGEST_BOX_HEADER, video->length)};
    if (!region_read_range(req, video, &hint_file, head, bytes))
        return false;
    struct cursor in = cursor_of(bytes, (size_t)range_length(head));
    int64_t rest = video->length - at;
    *size = 0;
    if (box_header_read(&in, box) && box->size <= (uint64_t)rest)
        *size = box->size ? (int64_t)box->size : rest;
    return true;
}

/* Walks the top-level boxes, if that is what the file is made of. */
static bool find_metadata(struct request *req, struct scanner *scanner)
{
    int64_t at = 0, length = scanner->video->length;
    bool has_ftyp = false, has_moov = false;
    while (at < length && !scanner->obstacle) {
        struct box_header box;
        int64_t size;
        if (!read_box(req, scanner->video, at, &box, &size))
            return false;
        if (size == 0)
            break;
        bool opaque =
            text_is(box.type, "mdat") || text_is(box.type, "free") || text_is(box.type, "skip");
        struct range needed = {at, at + (opaque ? box.header_size : size)};
        if (!add_range(scanner, needed, &req->error))
            return false;
        has_ftyp |= text_is(box.type, "ftyp");
        has_moov |= text_is(box.type, "moov");
        at += size;
    }
    if (at < length && has_ftyp && !has_moov)
        return error_set(&req->error, EDAMAGED,
                         "truncated or unfinished: it has no whole moov box");
    if (at < length || !has_moov)
        give_up_index(scanner, "it is no well-formed MP4 or QuickTime file");
    return true;
}

/* A parser may flag a packet that the tables don't, but only sync packets can start a GOP. */
static bool is_sync_packet(const struct scanner *scanner, const AVPacket *packet)
{
    const AVIndexEntry *entry =
        avformat_index_get_entry(scanner->demux->video, scanner->packet_count);
    return (packet->flags & AV_PKT_FLAG_KEY) &&
           (!entry || entry->pos != packet->pos || (entry->flags & AVINDEX_KEYFRAME));
}

static bool add_frame(struct scanner *scanner, const AVPacket *packet, bool keyframe,
                      struct error *err)
{
    size_t number = (size_t)scanner->frame_count++;
    if (packet->pts == AV_NOPTS_VALUE)
        give_up_index(scanner, "a frame has no timestamp");
    if (keyframe && !is_sync_packet(scanner, packet))
        give_up_index(scanner, "a keyframe is not marked as one");
    if (scanner->obstacle)
        return true;
    if (!array_reserve(&scanner->times, &scanner->time_capacity, number, sizeof(int64_t), err))
        return false;
    if (!array_reserve(&scanner->keyframes, &scanner->keyframe_capacity, scanner->keyframe_count,
                       sizeof *scanner->keyframes, err))
        return false;
    scanner->times[number] = packet->pts;
    if (keyframe)
        scanner->keyframes[scanner->keyframe_count++] =
            (struct keyframe){.pts = packet->pts, .position = packet->pos};
    return true;
}

static bool take_packet(struct scanner *scanner, struct packet_parser *parser,
                        const AVPacket *packet, struct error *err)
{
    struct packet_facts facts;
    bool thorough = scanner->presentation.stage != PRESENTATION_SHOWING;
    if (!packet_parser_parse(parser, packet, thorough, &facts, err))
        return false;
    scanner->hidden_sets |= facts.hidden_sets;
    if (facts.second_field)
        return true;
    bool hidden = packet->flags & AV_PKT_FLAG_DISCARD;
    struct presentation_step step =
        presentation_add(&scanner->presentation, &facts, packet->pts, hidden);
    if (!step.whole)
        return true;
    if (step.earlier) {
        scanner->frame_count += step.earlier;
        give_up_index(scanner, "its first frame is no keyframe");
    }
    if (facts.misordered)
        give_up_index(scanner, "its timestamps misstate the order of its B-frames");
    if (hidden)
        return true;
    return add_frame(scanner, packet, facts.keyframe, err);
}

static bool take_packets(struct request *req, struct scanner *scanner, struct packet_parser *parser,
                         AVPacket *packet)
{
    for (;;) {
        bool ended;
        if (!demux_read(req, scanner->demux, packet, &ended))
            return false;
        if (ended)
            return true;
        if (packet->stream_index != scanner->demux->video->index)
            continue;
        if (packet->size) {
            if (!take_packet(scanner, parser, packet, &req->error))
                return false;
        }
        scanner->packet_count++;
        if (scanner->progress && packet->pos - scanner->passed >= MIB(1)) {
            scanner->progress(scanner->context, packet->pos - scanner->passed);
            scanner->passed = packet->pos;
        }
    }
}

static bool read_packets(struct request *req, struct scanner *scanner)
{
    const AVStream *video = scanner->demux->video;
    for (unsigned i = 0; i < scanner->demux->format->nb_streams; i++)
        if ((int)i != video->index)
            scanner->demux->format->streams[i]->discard = AVDISCARD_ALL;

    struct packet_parser *parser = packet_parser_new(video->codecpar, &req->error);
    if (!parser)
        return false;
    AVPacket *packet = av_packet_alloc();
    bool ok = false;
    if (packet)
        ok = take_packets(req, scanner, parser, packet);
    else
        error_memory(&req->error);
    av_packet_free(&packet);
    packet_parser_free(parser);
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

static bool scan(struct request *req, struct scanner *scanner, struct scan *out)
{
    if (!find_metadata(req, scanner))
        return false;
    /* An MP4's tables say all that is needed. */
    unsigned flags = scanner->obstacle ? DEMUX_STREAM_INFO | DEMUX_GENERATE_PTS : 0;
    scanner->demux = demux_open(req, scanner->video, flags);
    if (!scanner->demux)
        return false;
    if (!read_packets(req, scanner))
        return false;
    if (!truncation_check_frames(scanner->demux->video, scanner->video->length, &req->error))
        return false;
    return conclude(scanner, out, &req->error);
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
    bool ok = scan(req, &scanner, out);
    demux_free(scanner.demux);
    free(scanner.ranges);
    free(scanner.times);
    free(scanner.keyframes);
    return ok;
}
