#include "core/video/audit.h"

#include "core/media/trial.h"
#include "core/video/marks.h"
#include "core/video/open_video.h"
#include "core/video/packet_headers.h"

enum { ORDER_PROBE_PACKETS = 12, ORDER_PROBE_BYTES = 512 << 10 };
/* An MPEG-4 picture that is not coded has only a header, of at most this many bytes. */
enum { UNCODED_PICTURE_SIZE = 8 };

static int64_t largest_before(const struct track *track, int64_t end)
{
    int64_t largest = 0;
    for (int64_t packet = 1; packet < min64(end, MOST_SURVEYED); packet++)
        if (track_size(track, packet) > track_size(track, largest))
            largest = packet;
    return largest;
}

static bool refuse_start(struct request *req)
{
    return error_set(&req->error, EREFUSED, "its tables don't mark where decoding starts");
}

/* Decoders of H.264 and HEVC wait for a keyframe. What others make of the pictures before one, only
 * a scan knows. */
static bool audit_unmarked_start(struct request *req, struct video *video, int64_t first)
{
    if (video_nal(video, 0)->codec == NAL_NONE)
        return refuse_start(req);
    const int64_t suspects[] = {0, largest_before(video->track, first)};
    for (size_t i = 0; i < COUNT_OF(suspects); i++) {
        enum entry entry;
        if (!packet_headers_entry(req, video, &hint_metadata, suspects[i], &entry))
            return false;
        if (entry != ENTRY_NO)
            return refuse_start(req);
    }
    return true;
}

/* QuickTime has the palette in the sample description, and libavformat gives it out only with the
 * first packet. */
static bool audit_palette(struct request *req, const struct video *video)
{
    enum { BITS = 0x1f }; /* the next bit of a depth says that the colours are greys */
    enum AVCodecID id = video->codec_id;
    if (id != AV_CODEC_ID_RAWVIDEO && !trial_is_needed(id) && id != AV_CODEC_ID_8BPS)
        return true;
    AVCodecParameters *codec = video_codec_parameters(req, video, 0);
    if (!codec)
        return false;
    int bits = codec->bits_per_coded_sample & BITS;
    avcodec_parameters_free(&codec);
    if (bits >= 1 && bits <= 8 && id != AV_CODEC_ID_GIF)
        return error_set(&req->error, EREFUSED, "its packets lack their palette");
    return true;
}

bool audit_start(struct request *req, struct video *video, struct cursor first_bytes)
{
    if (video->track->scanned)
        return true;
    bool has_units = video->codec_id == AV_CODEC_ID_H264 || video->codec_id == AV_CODEC_ID_HEVC;
    if (has_units && video_nal(video, 0)->codec == NAL_NONE)
        return error_set(&req->error, EREFUSED, "it has no avcC or hvcC");
    if (!audit_palette(req, video))
        return false;
    struct packet first = video_packet(video, track_sync(video->track, 0));
    /* A stored index was made from all packets, and counts frames from its first entry. */
    if (first.number > 0 && !video->stored) {
        if (!audit_unmarked_start(req, video, first.number))
            return false;
    }
    const struct nal_config *nal = video_nal(video, first.codec);
    enum entry entry = entry_test(video->codec_id, nal, first_bytes);
    /* The head of a first packet of NAL units is read in any case, for presentation.h. */
    if (entry == ENTRY_UNKNOWN && nal->codec == NAL_NONE && marks_is_suspect(video, 0)) {
        if (!packet_headers_entry(req, video, &hint_metadata, first.number, &entry))
            return false;
    }
    if (entry == ENTRY_NO)
        return refuse_start(req);
    return true;
}

static int64_t surveyed(const struct video *video)
{
    return min64(video->order.end, MOST_SURVEYED);
}

static int64_t find_smallest(const struct video *video)
{
    int64_t smallest = 0, least = INT64_MAX;
    for (int64_t packet = 0, end = surveyed(video); packet < end; packet++) {
        int64_t size = track_size(video->track, packet);
        if (size < least) {
            least = size;
            smallest = packet;
        }
    }
    return smallest;
}

static bool audit_size(const struct video *video, int64_t packet, struct error *err)
{
    int64_t no_picture = video->codec_id == AV_CODEC_ID_MPEG4 ? UNCODED_PICTURE_SIZE : 0;
    if (track_size(video->track, packet) <= no_picture)
        return error_set(err, EREFUSED, "sample %lld is too small for a picture",
                         (long long)packet);
    return true;
}

/* The display index that lasts least, if that is little more than half of the average; or -1. */
static int64_t find_fleeting(const struct video *video)
{
    const struct order *order = &video->order;
    int64_t last = surveyed(video) - 1, found = -1;
    if (last < 1)
        return -1;
    int64_t pts = order_pts(order, 0);
    int64_t least = (order_pts(order, last) - pts) / last * 2 / 3;
    for (int64_t index = 0; index < last; index++) {
        int64_t next = order_pts(order, index + 1);
        if (next - pts < least) {
            least = next - pts;
            found = index;
        }
        pts = next;
    }
    return found;
}

static bool is_frame(const struct video *video, const struct packet *packet, struct cursor bytes)
{
    const struct nal_config *nal = video_nal(video, packet->codec);
    if (nal->codec != NAL_NONE && nal_lacks_picture(nal, bytes))
        return false;
    if (video->codec_id == AV_CODEC_ID_H264)
        return !nal_is_lone_field(nal, bytes);
    return !entry_is_hidden(video->codec_id, bytes);
}

static bool audit_frame(struct request *req, struct video *video, int64_t number)
{
    struct packet packet = video_packet(video, number);
    struct buffer bytes = {0};
    bool ok = video_read_packet(req, video, &hint_metadata, &packet, INT64_MAX, &bytes);
    if (ok && !is_frame(video, &packet, buffer_cursor(&bytes)))
        ok = error_set(&req->error, EREFUSED, "sample %lld is a single field, or shows no picture",
                       (long long)number);
    buffer_free(&bytes);
    return ok;
}

/* A sample that is no frame takes its time from a neighbour. */
static bool audit_fleeting(struct request *req, struct video *video)
{
    int64_t index = find_fleeting(video);
    if (index < 0)
        return true;
    if (!audit_frame(req, video, order_packet(&video->order, index)))
        return false;
    return audit_frame(req, video, order_packet(&video->order, index + 1));
}

static bool audit_fields(struct request *req, struct video *video)
{
    if (video->starts_with_field) {
        if (!audit_frame(req, video, track_sync(video->track, 0)))
            return false;
    }
    return audit_fleeting(req, video);
}

/* Recorders store as samples what an encoder gives besides pictures: its parameter sets at the
 * start, and notes or the end of the stream, which are small. */
static bool audit_bare_units(struct request *req, struct video *video, const struct nal_config *nal,
                             int64_t smallest)
{
    enum { LONGEST_MARK = 3, LONGEST_BARE = 512 }; /* the first is too short for a slice */
    const struct track *track = video->track;
    int64_t longest =
        packet_headers_are_cheap(video) ? LONGEST_BARE : nal->length_size + LONGEST_MARK;
    const int64_t suspects[] = {smallest, 0, track->count - 1};
    for (size_t i = 0; i < COUNT_OF(suspects); i++) {
        if (track_size(track, suspects[i]) > longest)
            continue;
        if (!audit_frame(req, video, suspects[i]))
            return false;
    }
    return true;
}

/* Hidden pictures are references for many others, and so are large. */
static bool audit_hidden_pictures(struct request *req, struct video *video)
{
    int64_t largest = marks_find_prominent(video, 0);
    if (largest >= 0) {
        if (!audit_frame(req, video, largest))
            return false;
    }
    return audit_fleeting(req, video);
}

/* B-frames are much smaller than the frame that is decoded before them. */
struct dips {
    int64_t deepest; /* a packet, or -1 if none is below half of the one before */
    bool frequent;
};

static struct dips find_dips(const struct video *video)
{
    const struct track *track = video->track;
    struct dips dips = {.deepest = -1};
    int64_t count = 0, end = surveyed(video), first = track_sync(track, 0);
    double least = 1;
    for (int64_t packet = first + 1, before = track_size(track, first); packet < end; packet++) {
        int64_t size = track_size(track, packet);
        if (2 * size < before && !track_is_sync(track, packet - 1)) {
            count++;
            double ratio = (double)size / (double)before;
            if (ratio < least) {
                least = ratio;
                dips.deepest = packet;
            }
        }
        before = size;
    }
    dips.frequent = count > end / 8;
    return dips;
}

static bool audit_stretch(struct request *req, struct video *video, int64_t first, int64_t last)
{
    struct read_hint hint = video_hint(video, first, last);
    hint.next = -1;
    return packet_headers_check_order(req, video, &hint, first, last);
}

static bool audit_first_stretch(struct request *req, struct video *video)
{
    const struct track *track = video->track;
    int64_t first = track_sync(track, 0), last = first, bytes = 0;
    for (; last + 1 < min64(first + ORDER_PROBE_PACKETS, track->count); last++) {
        bytes += track_size(track, last);
        if (bytes >= ORDER_PROBE_BYTES)
            break;
    }
    return last == first || audit_stretch(req, video, first, last);
}

static bool audit_deepest_dip(struct request *req, struct video *video, bool declared)
{
    struct dips dips = find_dips(video);
    if (dips.deepest < 0 || !(declared || dips.frequent || packet_headers_are_cheap(video)))
        return true;
    if (video->codec_id == AV_CODEC_ID_H264) {
        struct nal_head head;
        if (!packet_headers_read(req, video, &hint_metadata, dips.deepest, NULL, &head))
            return false;
        if (!head.bipredictive)
            return true;
    }
    /* In a pyramid, the step back in time may come a few packets before the dip. */
    int64_t sync = track_sync(video->track, track_sync_before(video->track, dips.deepest));
    return audit_stretch(req, video, max64(dips.deepest - 4, sync), dips.deepest);
}

/* What passes here is not proven: each cut that depends on the order tests its own packets. */
static bool audit_order(struct request *req, struct video *video, const struct nal_config *nal)
{
    enum AVCodecID id = video->codec_id;
    bool mpeg =
        id == AV_CODEC_ID_MPEG4 || id == AV_CODEC_ID_MPEG2VIDEO || id == AV_CODEC_ID_MPEG1VIDEO;
    bool may_reorder = mpeg || (nal->codec != NAL_NONE && nal->sps.reorder != REORDER_NEVER);
    if (video->order.moves && video->order.ties)
        return error_set(&req->error, EREFUSED, "it reorders frames, and some have the same time");
    video->order_unproven = may_reorder && !video->order.moves && !track_is_all_sync(video->track);
    if (!video->order_unproven)
        return true;
    bool declared = nal->sps.reorder == REORDER_DECLARED;
    if (mpeg || declared) {
        if (!audit_first_stretch(req, video))
            return false;
    }
    return audit_deepest_dip(req, video, declared);
}

bool audit_packets(struct request *req, struct video *video)
{
    if (video->track->scanned)
        return true;
    int64_t smallest = find_smallest(video);
    if (!audit_size(video, smallest, &req->error))
        return false;
    const struct nal_config *nal = video_nal(video, track_sync_codec(video->track, 0));
    if (nal->codec != NAL_NONE) {
        if (!audit_bare_units(req, video, nal, smallest))
            return false;
    }
    if (nal->sps.fields) {
        if (!audit_fields(req, video))
            return false;
    }
    if (video->codec_id == AV_CODEC_ID_VP8 || video->codec_id == AV_CODEC_ID_VP9)
        return audit_hidden_pictures(req, video);
    return audit_order(req, video, nal);
}
