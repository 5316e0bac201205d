#include "core/container/scan/scan_track.h"

#include "core/container/scan/record_store.h"
#include "core/container/scan/scan_tables.h"
#include "core/container/scan/stored_parameters.h"

#include <stdlib.h>

struct scan_track {
    struct track track;
    struct scan_tables tables;
    struct buffer descriptions[SCANNED_STREAMS];
    int32_t matrix[9];
    bool has_matrix;
    /* The codec's parameters are the demuxer's, and not those of an MP4's description. */
    bool has_own_parameters;
    struct track_codec own_codec;
};

static const struct scan_track *scan_of(const struct track *track)
{
    return (const struct scan_track *)track;
}

static const struct track *mp4_of(const struct track *track)
{
    return scan_of(track)->tables.mp4;
}

static void get_packets(const struct track *track, int64_t first, int64_t count, struct packet *out)
{
    track_packets(mp4_of(track), first, count, out);
}

static void get_pts(const struct track *track, int64_t first, int64_t count, int64_t *out)
{
    track_pts(mp4_of(track), first, count, out);
}

static int64_t get_size(const struct track *track, int64_t packet)
{
    return track_size(mp4_of(track), packet);
}

static struct packet_parts get_parts(const struct track *track, int64_t packet)
{
    return scan_tables_parts(&scan_of(track)->tables, packet);
}

static int64_t get_sync(const struct track *track, int64_t sync)
{
    return track_sync(mp4_of(track), sync);
}

static int64_t get_sync_before(const struct track *track, int64_t packet)
{
    return track_sync_before(mp4_of(track), packet);
}

static int64_t get_position(const struct track *track, int64_t sync)
{
    return scan_of(track)->tables.sync_positions[sync];
}

static struct range get_edit(const struct track *track)
{
    return mp4_of(track)->ops->edit(mp4_of(track));
}

static bool read_packet(struct request *req, const struct track *track,
                        const struct read_hint *hint, const struct packet *packet, int64_t size,
                        uint8_t *out)
{
    struct piece piece = {{packet->offset, packet->offset + size}, out};
    return track_read_media(req, track, hint, &piece, 1);
}

static bool read_media(struct request *req, const struct track *track, const struct read_hint *hint,
                       const struct piece *pieces, size_t count)
{
    struct read_hint stored = track->stored.source->remote ? track_stored_hint(track, hint) : *hint;
    return payload_map_read(req, track->media.source, &stored, pieces, count);
}

static struct range get_stored_range(const struct track *track, struct range media)
{
    return payload_map_stored_range(track->media.source, media);
}

static struct cursor own_parameters(const struct scan_track *scan, enum scanned_stream which)
{
    struct cursor all = buffer_cursor(&scan->descriptions[which]);
    return record_take_description(&all).parameters;
}

static bool get_parameters(struct request *req, const struct track *track, int codec,
                           struct track_parameters *out)
{
    const struct scan_track *scan = scan_of(track);
    if (!scan->has_own_parameters)
        return mp4_of(track)->ops->parameters(req, mp4_of(track), codec, out);
    struct error skew;
    out->skewed = !orientation_of(scan->has_matrix ? scan->matrix : NULL, &out->orientation, &skew);
    out->codec = stored_parameters_get(own_parameters(scan, SCANNED_VIDEO), &req->error);
    return out->codec != NULL;
}

static AVCodecParameters *get_audio_parameters(struct request *req, const struct track *track)
{
    if (!track->foreign_audio)
        return mp4_of(track)->ops->audio_parameters(req, mp4_of(track));
    return stored_parameters_get(own_parameters(scan_of(track), SCANNED_AUDIO), &req->error);
}

static void destroy(struct track *track)
{
    struct scan_track *scan = (struct scan_track *)track;
    scan_tables_free(&scan->tables);
    for (int i = 0; i < SCANNED_STREAMS; i++)
        buffer_free(&scan->descriptions[i]);
    free(scan);
}

static const struct track_ops scan_ops = {
    .packets = get_packets,
    .pts = get_pts,
    .size = get_size,
    .parts = get_parts,
    .sync = get_sync,
    .sync_before = get_sync_before,
    .position = get_position,
    .edit = get_edit,
    .read = read_packet,
    .read_media = read_media,
    .stored_range = get_stored_range,
    .parameters = get_parameters,
    .audio_parameters = get_audio_parameters,
    .free = destroy,
};

/* The track is that of the tables, except in what an MP4 can't say. */
static bool describe(struct scan_track *scan, struct scan_record *record,
                     const struct region *bytes, struct error *err)
{
    const struct record_summary *summary = &record->summary;
    const struct scan_tables *tables = &scan->tables;
    struct track *track = &scan->track;
    *track = *tables->mp4;
    track->ops = &scan_ops;
    track->cost += sizeof *scan + tables->heap;
    track->clock = tables->clock;
    track->stored = *bytes;
    track->scanned = true;
    track->in_cache = summary->spill_size > 0;
    track->foreign_codec = tables->foreign_codec;
    track->foreign_audio = tables->foreign_audio;
    track->has_alpha = tables->has_alpha;
    for (int i = 0; i < SCANNED_STREAMS; i++) {
        scan->descriptions[i] = record->streams[i].descriptions;
        record->streams[i].descriptions = (struct buffer){0};
        track->cost += scan->descriptions[i].capacity;
    }
    memcpy(scan->matrix, summary->matrix, sizeof scan->matrix);
    scan->has_matrix = summary->has_matrix;
    scan->has_own_parameters =
        track->foreign_codec && track->codec_count == 1 && track->codecs->nal.codec == NAL_NONE;
    if (!scan->has_own_parameters)
        return true;
    scan->own_codec = *track->codecs;
    track->codecs = &scan->own_codec;
    return digest_of(&scan->descriptions[SCANNED_VIDEO], &scan->own_codec.setup, err);
}

static bool make_track(struct request *req, struct scan_track *scan, struct scan_record *record,
                       const struct region *bytes, struct source *file)
{
    struct patience patience = request_patience(req);
    if (!scan_tables_make(record, bytes, file, &scan->tables, &req->error))
        return false;
    request_credit(req, patience, clock_now());
    return describe(scan, record, bytes, &req->error);
}

struct track *scan_track_open(struct request *req, const struct region *bytes, struct digest id)
{
    struct scan_track *scan = allocate(1, sizeof *scan, &req->error);
    if (!scan)
        return NULL;
    struct scan_record record = {0};
    struct source *file = record_store_get(req, bytes, id, &record);
    bool ok = file != NULL;
    if (ok)
        ok = make_track(req, scan, &record, bytes, file);
    source_release(file);
    record_free(&record);
    if (ok)
        return &scan->track;
    destroy(&scan->track);
    return NULL;
}
