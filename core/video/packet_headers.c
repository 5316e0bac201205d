#include "core/video/packet_headers.h"

#include "core/base/pool.h"
#include "core/media/reorder.h"
#include "core/video/open_video.h"
#include "core/video/properties.h"

#include <libavcodec/codec_par.h>

enum { PARALLEL_REQUESTS = 16, PARALLEL_READS = 8, READS_WORTH_A_THREAD = 128 };
/* A note is a sync_kind plus this many times a sync_sets. */
enum { NOTE_BASE = 4 };

static bool read_head(struct request *req, struct video *video, const struct read_hint *hint,
                      int64_t number, struct buffer *bytes, struct nal_head *head)
{
    struct packet packet = video_packet(video, number);
    for (int64_t size = PACKET_HEAD_SIZE;; size *= 16) {
        buffer_clear(bytes);
        if (!video_read_packet(req, video, hint, &packet, size, bytes))
            return false;
        *head = nal_head_parse(video_nal(video, packet.codec), buffer_cursor(bytes));
        if (head->found || size >= packet.size)
            return true;
    }
}

bool packet_headers_read(struct request *req, struct video *video, const struct read_hint *hint,
                         int64_t packet, struct buffer *bytes, struct nal_head *head)
{
    if (bytes)
        return read_head(req, video, hint, packet, bytes, head);
    struct buffer own = {0};
    bool ok = read_head(req, video, hint, packet, &own, head);
    head->x264_note = cursor_of(NULL, 0);
    buffer_free(&own);
    return ok;
}

bool packet_headers_entry(struct request *req, struct video *video, const struct read_hint *hint,
                          int64_t number, enum entry *out)
{
    *out = ENTRY_UNKNOWN;
    if (!entry_is_testable(video->codec_id))
        return true;
    struct packet packet = video_packet(video, number);
    const struct nal_config *nal = video_nal(video, packet.codec);
    struct buffer bytes = {0};
    struct nal_head head;
    bool ok;
    if (nal->codec == NAL_NONE)
        ok = video_read_packet(req, video, hint, &packet, PACKET_HEAD_SIZE, &bytes);
    else
        ok = read_head(req, video, hint, number, &bytes, &head);
    if (ok)
        *out = entry_test(video->codec_id, nal, buffer_cursor(&bytes));
    buffer_free(&bytes);
    return ok;
}

static enum sync_kind kind_of(const struct nal_head *head)
{
    if (head->found && !head->entry)
        return SYNC_FALSE;
    return head->idr || head->recovery <= 0 ? SYNC_KEYFRAME : SYNC_REFRESH;
}

static enum sync_sets sets_of(const struct nal_head *head)
{
    if (head->foreign_sets)
        return head->has_sps ? SETS_FOREIGN : SETS_FOREIGN_PPS;
    if (head->has_sps)
        return SETS_STORED;
    return head->idr ? SETS_NONE_AT_IDR : SETS_NONE;
}

bool packet_headers_is_noted(const struct video *video, int64_t sync)
{
    return video->sync_notes[sync] != SYNC_UNREAD;
}

static bool take_note(struct request *req, struct video *video, int64_t sync)
{
    if (packet_headers_is_noted(video, sync))
        return true;
    if (!request_check(req))
        return false;
    struct patience patience = request_patience(req);
    int64_t packet = track_sync(video->track, sync);
    if (video_nal(video, track_sync_codec(video->track, sync))->codec == NAL_NONE) {
        enum entry entry;
        if (!packet_headers_entry(req, video, &hint_metadata, packet, &entry))
            return false;
        video->sync_notes[sync] = entry == ENTRY_NO ? SYNC_FALSE : SYNC_KEYFRAME;
    } else {
        struct nal_head head;
        if (!packet_headers_read(req, video, &hint_metadata, packet, NULL, &head))
            return false;
        video->sync_notes[sync] = (uint8_t)(kind_of(&head) + NOTE_BASE * sets_of(&head));
    }
    request_credit(req, patience, clock_now());
    return true;
}

bool packet_headers_sync_kind(struct request *req, struct video *video, int64_t sync,
                              enum sync_kind *out)
{
    if (!take_note(req, video, sync))
        return false;
    *out = video->sync_notes[sync] % NOTE_BASE;
    return true;
}

bool packet_headers_sync_sets(struct request *req, struct video *video, int64_t sync,
                              enum sync_sets *out)
{
    if (!take_note(req, video, sync))
        return false;
    *out = video->sync_notes[sync] / NOTE_BASE;
    return true;
}

struct noting {
    struct video *video;
    int64_t first;
};

static bool take_nth_note(struct request *req, void *context, int64_t nth)
{
    const struct noting *noting = context;
    return take_note(req, noting->video, noting->first + nth);
}

bool packet_headers_note_syncs(struct request *req, struct video *video, struct range syncs)
{
    int64_t count = range_length(syncs);
    /* A disk that is not in the page cache is much faster with several reads under way. */
    int local = (int)clamp64(count / READS_WORTH_A_THREAD, 1, PARALLEL_READS);
    struct noting noting = {video, syncs.start};
    struct parallel_loop loop = {.count = count,
                                 .threads = video_is_remote(video) ? PARALLEL_REQUESTS : local,
                                 .context = &noting,
                                 .work = take_nth_note};
    return parallel_run(req, &loop);
}

bool packet_headers_are_cheap(const struct video *video)
{
    return !video_is_remote(video) || video_io(video)->options.check_keyframes;
}

int packet_headers_at_once(const struct video *video)
{
    return video_is_remote(video) ? PARALLEL_REQUESTS : 1;
}

static bool check_packet(struct request *req, struct video *video, const struct read_hint *hint,
                         struct reorder *reorder, int64_t number, struct buffer *bytes)
{
    if (!request_check(req))
        return false;
    struct packet packet = video_packet(video, number);
    buffer_clear(bytes);
    if (!video_read_packet(req, video, hint, &packet, INT64_MAX, bytes))
        return false;
    if (reorder_goes_back(reorder, bytes, packet.sync))
        return error_set(&req->error, EREFUSED,
                         "it has B-frames, but its container doesn't give their order (sample "
                         "%lld); re-encode it with `gopfs rewrite`",
                         (long long)number);
    return buffer_check(bytes, &req->error);
}

bool packet_headers_check_order(struct request *req, struct video *video,
                                const struct read_hint *hint, int64_t first, int64_t last)
{
    AVCodecParameters *parameters =
        video_codec_parameters(req, video, video_packet(video, first).codec);
    if (!parameters)
        return false;
    struct reorder *reorder = reorder_new(parameters, &req->error);
    struct buffer bytes = {0};
    bool ok = reorder != NULL;
    for (int64_t number = first; ok && number <= last; number++)
        ok = check_packet(req, video, hint, reorder, number, &bytes);
    buffer_free(&bytes);
    reorder_free(reorder);
    avcodec_parameters_free(&parameters);
    return ok;
}
