#include "core/video/marks.h"

#include "core/media/trial.h"
#include "core/video/open_video.h"
#include "core/video/packet_headers.h"
#include "core/video/properties.h"

enum { CHEAP_PROBES = 16, WIDEST_SURROUNDINGS = 8 };
/* Below this prominence a mark is worth a request. */
#define DULL 1.5

static double prominence_among(const struct track *track, int64_t packet, struct range others)
{
    int64_t largest = 0;
    for (int64_t other = max64(others.start, 0); other < min64(others.end, track->count); other++)
        if (other != packet)
            largest = max64(largest, track_size(track, other));
    return (double)track_size(track, packet) / (double)(largest + 1);
}

double marks_prominence(const struct video *video, int64_t packet)
{
    return prominence_among(video->track, packet, (struct range){packet - 1, packet + 2});
}

/* Packets that hold hidden pictures may outweigh a keyframe, so a mark is compared with the marks
 * around it too. */
static double prominence_among_marks(const struct track *track, int64_t sync)
{
    int64_t smallest = INT64_MAX;
    for (int64_t other = sync - 1; other <= sync + 1; other += 2)
        if (other >= 0 && other < track->sync_count)
            smallest = min64(smallest, track_size(track, track_sync(track, other)));
    return (double)track_size(track, track_sync(track, sync)) / ((double)smallest + 1);
}

/* A P-frame stands out among B-frames too, so it is compared with the next P-frames as well, short
 * of other marks. */
static double sync_prominence(const struct video *video, int64_t sync)
{
    const struct track *track = video->track;
    int64_t packet = track_sync(track, sync);
    if (video->codec_id == AV_CODEC_ID_AV1 && sync > 0) {
        double among_marks = prominence_among_marks(track, sync);
        if (among_marks < 0.5)
            return among_marks;
    }
    if (!video->order.moves)
        return marks_prominence(video, packet);
    int64_t reach = min64(video->order.reach + 1, WIDEST_SURROUNDINGS);
    int64_t start = sync > 0 ? track_sync(track, sync - 1) + 1 : 0;
    int64_t end = sync + 1 < track->sync_count ? track_sync(track, sync + 1) : track->count;
    return prominence_among(track, packet,
                            (struct range){clamp64(start, packet - reach, packet - 1),
                                           clamp64(end, packet + 2, packet + reach + 1)});
}

bool marks_is_suspect(const struct video *video, int64_t sync)
{
    return packet_headers_are_cheap(video) || sync_prominence(video, sync) < DULL;
}

int64_t marks_find_prominent(const struct video *video, int64_t size)
{
    const struct track *track = video->track;
    int64_t found = -1;
    double most = DULL;
    for (int64_t packet = 1; packet < min64(track->count, MOST_SURVEYED); packet++) {
        if (track_size(track, packet) < size)
            continue;
        double prominence = marks_prominence(video, packet);
        if (prominence > most && !track_is_sync(track, packet)) {
            found = packet;
            most = prominence;
        }
    }
    return found;
}

struct dullest {
    int64_t sync;
    double prominence;
};

static struct dullest find_dullest(const struct video *video, struct range syncs)
{
    struct dullest found = {syncs.start, sync_prominence(video, syncs.start)};
    for (int64_t sync = syncs.start + 1; sync < syncs.end; sync++) {
        double prominence = sync_prominence(video, sync);
        if (prominence < found.prominence)
            found = (struct dullest){sync, prominence};
    }
    return found;
}

static bool probe(struct request *req, struct video *video, int64_t sync, struct marks *out)
{
    enum sync_kind kind;
    if (!packet_headers_sync_kind(req, video, sync, &kind))
        return false;
    out->some_false |= kind == SYNC_FALSE;
    return true;
}

/* Probes the dullest sync packet of each stretch of the video, where it is suspect. */
static bool probe_suspects(struct request *req, struct video *video, struct marks *out)
{
    int64_t count = min64(video->track->sync_count, MOST_SURVEYED) - 1;
    int64_t stretches = min64(packet_headers_are_cheap(video) ? CHEAP_PROBES : 1, count);
    struct dullest of_all = {0};
    for (int64_t i = 0; i < stretches; i++) {
        struct dullest dullest = find_dullest(
            video, (struct range){1 + i * count / stretches, 1 + (i + 1) * count / stretches});
        if (i == 0 || dullest.prominence < of_all.prominence)
            of_all = dullest;
        if (video->track->scanned || out->some_false || !marks_is_suspect(video, dullest.sync))
            continue;
        if (!probe(req, video, dullest.sync, out))
            return false;
    }
    out->dullest = of_all.sync;
    return true;
}

static bool probe_all(struct request *req, struct video *video, struct marks *out)
{
    int64_t count = video->track->sync_count;
    if (!packet_headers_note_syncs(req, video, (struct range){1, count}))
        return false;
    for (int64_t sync = 1; sync < count; sync++)
        if (!probe(req, video, sync, out))
            return false;
    return true;
}

/* A table with a single mark may stand for one that was left empty. */
static bool probe_unmarked(struct request *req, struct video *video, struct marks *out)
{
    const struct track *track = video->track;
    int64_t packet = marks_find_prominent(video, track_size(track, track_sync(track, 0)) / 2);
    if (packet < 0)
        return true;
    enum entry entry;
    if (!packet_headers_entry(req, video, &hint_metadata, packet, &entry))
        return false;
    out->some_missing = entry == ENTRY_YES;
    return true;
}

/* Containers mark the start of an H.264 intra refresh as a sync packet, but it is no keyframe. */
static bool probe_refresh(struct request *req, struct video *video, struct marks *out)
{
    enum sync_kind kind;
    if (!packet_headers_sync_kind(req, video, out->dullest, &kind))
        return false;
    out->some_false |= kind == SYNC_FALSE && !video->track->scanned;
    out->refresh = kind == SYNC_REFRESH;
    return true;
}

static bool read_whole(struct request *req, struct video *video, int64_t sync, struct buffer *out)
{
    struct packet packet = video_packet(video, track_sync(video->track, sync));
    return video_read_packet(req, video, &hint_metadata, &packet, INT64_MAX, out);
}

static bool decode_sync(struct request *req, struct video *video, int64_t sync, struct marks *out)
{
    struct buffer first = {0}, suspect = {0};
    AVCodecParameters *codec =
        video_codec_parameters(req, video, track_sync_codec(video->track, 0));
    bool ok = false, is_keyframe = false;
    if (!codec)
        goto done;
    if (!read_whole(req, video, 0, &first))
        goto done;
    if (!read_whole(req, video, sync, &suspect))
        goto done;
    ok = true;
    if (first.size && suspect.size)
        ok = trial_of_keyframe(codec, buffer_cursor(&first), buffer_cursor(&suspect), &is_keyframe,
                               &req->error);
    out->some_false = !is_keyframe;

done:
    avcodec_parameters_free(&codec);
    buffer_free(&first);
    buffer_free(&suspect);
    return ok;
}

/* For a codec whose headers we don't read. */
static bool probe_by_decoding(struct request *req, struct video *video, struct marks *out)
{
    const struct track *track = video->track;
    if (track->scanned || track->sync_count == 1 || track->codec_count > 1)
        return true;
    struct range syncs = {1, min64(track->sync_count, MOST_SURVEYED)};
    if (!video_io(video)->options.check_keyframes) {
        int64_t dullest = find_dullest(video, syncs).sync;
        syncs = (struct range){dullest, dullest + marks_is_suspect(video, dullest)};
    }
    for (int64_t sync = syncs.start; sync < syncs.end && !out->some_false; sync++) {
        struct patience patience = request_patience(req);
        if (!request_check(req))
            return false;
        if (!decode_sync(req, video, sync, out))
            return error_is_permanent(&req->error);
        request_credit(req, patience, clock_now());
    }
    return true;
}

bool marks_probe(struct request *req, struct video *video, struct marks *out)
{
    const struct track *track = video->track;
    bool h264 = video->codec_id == AV_CODEC_ID_H264;
    *out = (struct marks){0};
    if (trial_is_needed(video->codec_id))
        return probe_by_decoding(req, video, out);
    if (!entry_is_testable(video->codec_id) || (video->track->scanned && !h264))
        return true;
    if (track->sync_count == 1)
        return video->track->scanned || probe_unmarked(req, video, out);
    if (!probe_suspects(req, video, out))
        return false;
    if (video_io(video)->options.check_keyframes && !video->track->scanned && !out->some_false) {
        if (!probe_all(req, video, out))
            return false;
    }
    if (!h264 || track_is_all_sync(track))
        return true;
    return probe_refresh(req, video, out);
}
