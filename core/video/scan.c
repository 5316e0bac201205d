#include "core/video/scan.h"

#include "core/base/text.h"
#include "core/container/mp4/box.h"
#include "core/container/mp4/locate.h"
#include "core/container/mp4/movie.h"
#include "core/io/read.h"
#include "core/media/packets.h"
#include "core/media/truncation.h"
#include "core/pack/index_format.h"
#include "core/video/presentation.h"

#include <stdlib.h>

enum { SETS_WITHIN = 4096 };

/* What the index needs of a frame besides its facts. */
struct scanned_frame {
    int64_t stored_pts, position;
    struct packet_facts picture;
    bool marked; /* the container's tables have it as a sync packet */
};

struct scanner {
    const struct region *video;
    struct packets packets;
    bool with_audio;
    const char *obstacle;
    void (*progress)(void *context, int64_t bytes);
    void *context;
    int64_t passed;

    struct frame_times times;
    struct scanned_frame *frames;
    size_t frame_capacity;
    int next_entry; /* of libavformat's index */
    int64_t frame_count;

    bool starts_with_sps;
    struct range sets; /* the head of the latest later keyframe with parameter sets of its own */
    bool hidden_sets;  /* a keyframe after it lacks them */

    /* Filled while nothing stands in the way of an index. */
    struct range *ranges;
    int64_t *shown_times;
    struct keyframe *keyframes;
    size_t range_count, range_capacity, keyframe_count, keyframe_capacity;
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

/* Each edit starts a GOP, which an index can't say. A moov that we can't read is no matter here. */
static bool count_edits(struct request *req, struct scanner *scanner)
{
    if (scanner->obstacle)
        return true;
    struct located located;
    struct movie movie = {0};
    struct error ignored;
    bool ok = locate_moov(req, scanner->video, NULL, &located);
    if (ok && !located.moov.failed &&
        movie_parse_header(located.moov, scanner->video->length, &movie, &ignored))
        scanner->times.several_edits = movie.video.later_edit_count > 0 || movie.video.joined_edits;
    if (scanner->times.several_edits)
        give_up_index(scanner, "its edit list has several edits");
    movie_free(&movie);
    located_free(&located);
    return ok;
}

/* A parser may flag a packet that the tables don't, but only sync packets can start a GOP. */
static bool is_sync_packet(struct scanner *scanner, const AVPacket *packet)
{
    AVStream *video = scanner->packets.video;
    for (int count = avformat_index_get_entries_count(video); scanner->next_entry < count;) {
        const AVIndexEntry *entry = avformat_index_get_entry(video, scanner->next_entry++);
        if (entry->pos == packet->pos && entry->size > 0)
            return entry->flags & AVINDEX_KEYFRAME;
    }
    return packet->flags & AV_PKT_FLAG_KEY;
}

/* core/video/random_access.c looks back for parameter sets if the first keyframe carries some. */
static void note_sets(struct scanner *scanner, const struct framed *frame)
{
    const AVPacket *packet = frame->packet;
    if (scanner->times.count == 0)
        scanner->starts_with_sps = frame->has_sps;
    else if (frame->has_sps && frame->facts.sync && !scanner->hidden_sets)
        scanner->sets = (struct range){packet->pos, packet->pos + min64(packet->size, SETS_WITHIN)};
    if (frame->given_sets && scanner->sets.end > 0 && !scanner->starts_with_sps)
        scanner->hidden_sets = true;
}

static bool note_frame(struct scanner *scanner, const struct framed *frame, struct error *err)
{
    size_t number = (size_t)scanner->times.count;
    if (!array_reserve(&scanner->frames, &scanner->frame_capacity, number, sizeof *scanner->frames,
                       err))
        return false;
    scanner->frames[number] = (struct scanned_frame){
        .stored_pts = frame->facts.pts,
        .position = frame->packet->pos,
        .picture = frame->picture,
        .marked = !scanner->obstacle && is_sync_packet(scanner, frame->packet),
    };
    if (!scanner->obstacle)
        note_sets(scanner, frame);
    return true;
}

static bool read_packets(struct request *req, struct scanner *scanner)
{
    struct packets *packets = &scanner->packets;
    for (;;) {
        bool ended;
        if (!packets_next(req, packets, &ended))
            return false;
        if (ended)
            return true;
        if (packets->frame && !note_frame(scanner, packets->frame, &req->error))
            return false;
        if (!packets_note(packets, &scanner->times, &req->error))
            return false;
        if (scanner->progress && packets->position - scanner->passed >= MIB(1)) {
            scanner->progress(scanner->context, packets->position - scanner->passed);
            scanner->passed = packets->position;
        }
    }
}

static bool add_frame(struct scanner *scanner, int64_t number, struct error *err)
{
    const struct scanned_frame *frame = &scanner->frames[number];
    const struct frame_facts *facts = &scanner->times.frames[number];
    bool keyframe = frame->picture.keyframe && facts->sync;
    scanner->shown_times[scanner->frame_count++] = frame->stored_pts;
    if (frame->stored_pts == AV_NOPTS_VALUE)
        give_up_index(scanner, "a frame has no timestamp");
    if (keyframe && !frame->marked)
        give_up_index(scanner, "a keyframe is not marked as one");
    if (scanner->obstacle || !keyframe)
        return true;
    if (!array_reserve(&scanner->keyframes, &scanner->keyframe_capacity, scanner->keyframe_count,
                       sizeof *scanner->keyframes, err))
        return false;
    scanner->keyframes[scanner->keyframe_count++] =
        (struct keyframe){.pts = frame->stored_pts, .position = frame->position};
    return true;
}

static bool count_frames(struct scanner *scanner, struct error *err)
{
    scanner->shown_times = allocate((size_t)scanner->times.count, sizeof(int64_t), err);
    if (!scanner->shown_times)
        return false;
    struct presentation presentation = {0};
    for (int64_t number = 0; number < scanner->times.count; number++) {
        const struct frame_facts *facts = &scanner->times.frames[number];
        struct presentation_step step = presentation_add(
            &presentation, &scanner->frames[number].picture, facts->pts, facts->discard);
        if (!step.whole)
            continue;
        if (step.earlier) {
            scanner->frame_count += step.earlier;
            give_up_index(scanner, "its first frame is no keyframe");
        }
        if (!facts->discard && !add_frame(scanner, number, err))
            return false;
    }
    if (scanner->frame_count == 0)
        return error_set(err, EDAMAGED, "its video has no frame that can be shown");
    return true;
}

static int compare_times(const void *a, const void *b)
{
    return compare64(*(const int64_t *)a, *(const int64_t *)b);
}

static void number_keyframes(struct scanner *scanner)
{
    int64_t *times = scanner->shown_times;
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

static void check_order(struct scanner *scanner)
{
    for (int64_t i = 0; i < scanner->times.count; i++)
        if (scanner->times.frames[i].pts < scanner->frames[i].stored_pts)
            give_up_index(scanner, "its timestamps misstate the order of its B-frames");
}

static int compare_ranges(const void *a, const void *b)
{
    return compare64(((const struct range *)a)->start, ((const struct range *)b)->start);
}

/* A metadata range at a later keyframe tells a reader to look back through all keyframes. */
static bool add_sets_range(struct scanner *scanner, struct error *err)
{
    if (!add_range(scanner, scanner->sets, err))
        return false;
    qsort(scanner->ranges, scanner->range_count, sizeof *scanner->ranges, compare_ranges);
    return true;
}

static bool conclude(struct scanner *scanner, struct scan *out, struct error *err)
{
    if (framing_has_regrouped(scanner->packets.framing))
        give_up_index(scanner, "its packets are not frames, as with packed B-frames or fields");
    check_order(scanner);
    if (!scanner->obstacle)
        number_keyframes(scanner);
    if (scanner->hidden_sets && !scanner->obstacle && !add_sets_range(scanner, err))
        return false;
    out->frame_count = scanner->frame_count;
    out->container = scanner->packets.demux->format->iformat->name;
    out->obstacle = scanner->obstacle;
    out->hidden_sets = scanner->hidden_sets;
    out->several_edits = scanner->times.several_edits;
    if (scanner->obstacle)
        return true;
    out->keyframes = keyframes_of_array(scanner->keyframes, (int64_t)scanner->keyframe_count,
                                        scanner->ranges, scanner->range_count, err);
    scanner->keyframes = NULL;
    scanner->ranges = NULL;
    return out->keyframes != NULL;
}

static bool tables_say_enough(enum AVCodecID codec)
{
    return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC || codec == AV_CODEC_ID_AV1 ||
           codec == AV_CODEC_ID_VP9;
}

/* Learning more than an MP4's tables say means decoding, which would dwarf a short video's scan. */
static struct demux *open_demux(struct request *req, const struct scanner *scanner)
{
    if (!scanner->obstacle && !scanner->with_audio) {
        struct demux *demux = demux_open(req, scanner->video, 0);
        if (!demux || tables_say_enough(demux->video->codecpar->codec_id))
            return demux;
        demux_free(demux);
    }
    return demux_open(req, scanner->video, DEMUX_STREAM_INFO);
}

static bool scan(struct request *req, struct scanner *scanner, struct scan *out)
{
    struct packets *packets = &scanner->packets;
    if (scanner->video->length == 0)
        return error_set(&req->error, EDAMAGED, "the file is empty");
    if (!find_metadata(req, scanner))
        return false;
    if (!count_edits(req, scanner))
        return false;
    if (!packets_open(packets, scanner->video->source->io, open_demux(req, scanner),
                      scanner->with_audio, &req->error))
        return false;
    if (!read_packets(req, scanner))
        return false;
    if (!truncation_check_frames(packets->video, scanner->video->length, &req->error))
        return false;
    if (!packets_make_times(packets, &scanner->times, &req->error))
        return false;
    if (!count_frames(scanner, &req->error))
        return false;
    return conclude(scanner, out, &req->error);
}

/* Leaves only the times to free. */
static bool run(struct request *req, struct scanner *scanner, struct scan *out)
{
    *out = (struct scan){0};
    bool ok = scan(req, scanner, out);
    packets_close(&scanner->packets);
    free(scanner->frames);
    free(scanner->ranges);
    free(scanner->shown_times);
    free(scanner->keyframes);
    return ok;
}

bool scan_video(struct request *req, const struct region *video, struct scan *out)
{
    return scan_video_with_progress(req, video, NULL, NULL, out);
}

bool scan_video_with_progress(struct request *req, const struct region *video,
                              void (*progress)(void *context, int64_t bytes), void *context,
                              struct scan *out)
{
    struct scanner scanner = {.video = video, .progress = progress, .context = context};
    bool ok = run(req, &scanner, out);
    packets_free_times(&scanner.times);
    return ok;
}

bool scan_video_for_replay(struct request *req, const struct region *video, struct scan *out,
                           struct frame_times *times)
{
    struct scanner scanner = {.video = video, .with_audio = true};
    bool ok = run(req, &scanner, out);
    *times = scanner.times;
    return ok;
}
