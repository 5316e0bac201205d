/* The cache file holds the MP4, the sync packets' positions, and then the struct remux_map as it
 * stands in memory: its key names the build that wrote it. */
#include "core/container/copy_track.h"

#include "core/base/text.h"
#include "core/container/mp4/mp4_track.h"
#include "core/io/disk_cache.h"
#include "core/io/files.h"
#include "core/media/remux.h"

#include <libavformat/avformat.h>
#include <stdlib.h>
#include <unistd.h>

/* A copy holds a descriptor. Charged this share of the budget, only so many stay open. */
enum { MOST_OPEN_COPIES = 256 };

struct copy_track {
    struct track track;
    struct track *mp4;
    struct remux_map map;
};

static const struct copy_track *copy_of(const struct track *track)
{
    return (const struct copy_track *)track;
}

static void get_packets(const struct track *track, int64_t first, int64_t count, struct packet *out)
{
    track_packets(copy_of(track)->mp4, first, count, out);
}

static void get_pts(const struct track *track, int64_t first, int64_t count, int64_t *out)
{
    track_pts(copy_of(track)->mp4, first, count, out);
}

static int64_t get_size(const struct track *track, int64_t packet)
{
    return track_size(copy_of(track)->mp4, packet);
}

static int64_t get_sync(const struct track *track, int64_t sync)
{
    return track_sync(copy_of(track)->mp4, sync);
}

static int64_t get_sync_before(const struct track *track, int64_t packet)
{
    return track_sync_before(copy_of(track)->mp4, packet);
}

static int64_t get_position(const struct track *track, int64_t sync)
{
    return copy_of(track)->map.sync_positions[sync];
}

/* The map says where the original starts to show; the copy's own edit list is rounded. */
static struct range get_edit(const struct track *track)
{
    const struct track_clock *clock = &track->clock;
    int64_t hidden = rescale(copy_of(track)->map.shown_pts - clock->base, clock->tick, 1);
    return (struct range){clock->origin + hidden, INT64_MAX};
}

static bool read_packet(struct request *req, const struct track *track,
                        const struct read_hint *hint, const struct packet *packet, int64_t size,
                        uint8_t *out)
{
    const struct track *mp4 = copy_of(track)->mp4;
    return mp4->ops->read(req, mp4, hint, packet, size, out);
}

static bool get_parameters(struct request *req, const struct track *track, int codec,
                           struct track_parameters *out)
{
    const struct track *mp4 = copy_of(track)->mp4;
    return mp4->ops->parameters(req, mp4, codec, out);
}

static AVCodecParameters *get_audio_parameters(struct request *req, const struct track *track)
{
    const struct track *mp4 = copy_of(track)->mp4;
    return mp4->ops->audio_parameters(req, mp4);
}

static void destroy(struct track *track)
{
    struct copy_track *copy = (struct copy_track *)track;
    track_free(copy->mp4);
    free(copy->map.sync_positions);
    free(copy);
}

static const struct track_ops copy_ops = {
    .packets = get_packets,
    .pts = get_pts,
    .size = get_size,
    .sync = get_sync,
    .sync_before = get_sync_before,
    .position = get_position,
    .edit = get_edit,
    .read = read_packet,
    .parameters = get_parameters,
    .audio_parameters = get_audio_parameters,
    .free = destroy,
};

static bool append_map(int descriptor, struct remux_map map, struct error *err)
{
    if (lseek(descriptor, 0, SEEK_END) < 0)
        return error_errno(err, errno);
    size_t size = (size_t)map.sync_count * sizeof *map.sync_positions;
    if (!file_write(descriptor, map.sync_positions, size, err))
        return false;
    map.sync_positions = NULL;
    return file_write(descriptor, &map, sizeof map, err);
}

static bool write_copy(struct request *req, void *context, int descriptor)
{
    struct remux_map map = {0};
    if (!remux_write(req, context, descriptor, &map))
        return false;
    bool ok = append_map(descriptor, map, &req->error);
    free(map.sync_positions);
    return ok;
}

static bool make_key(struct digest id, struct digest *key, struct error *err)
{
    struct buffer name = {0};
    buffer_put(&name, &id, sizeof id);
    buffer_printf(&name, "%s %u %zu", GOPFS_VERSION, avformat_version(), sizeof(struct remux_map));
    bool ok = digest_of(&name, key, err);
    buffer_free(&name);
    return ok;
}

static struct source *find_or_make(struct request *req, struct region bytes, struct digest id)
{
    struct io *io = bytes.source->io;
    if (bytes.length > io->options.scan_limit) {
        error_format(&req->error, EREFUSED,
                     "it is no plain MP4, and at %s it is above scan_limit=; raise that, or store "
                     "it as MP4 with `gopfs pack --remux`",
                     text_of_size(bytes.length).text);
        return NULL;
    }
    struct digest key;
    if (!make_key(id, &key, &req->error))
        return NULL;
    struct source *file = disk_cache_open(io->remuxed, key);
    if (file)
        return file;
    return disk_cache_make(req, io->remuxed, key, write_copy, &bytes);
}

/* Reads the region's last `size` bytes, which it then loses. */
static bool take_last(struct request *req, struct region *region, int64_t size, void *out)
{
    struct range last = {region->length - size, region->length};
    if (!region_read_range(req, region, &hint_direct, last, out))
        return false;
    region->length = last.start;
    return true;
}

static bool take_map(struct request *req, struct region *file, struct remux_map *out)
{
    struct remux_map map;
    if (!take_last(req, file, sizeof map, &map))
        return false;
    map.sync_positions = allocate((size_t)map.sync_count, sizeof(int64_t), &req->error);
    if (!map.sync_positions)
        return false;
    *out = map;
    return take_last(req, file, map.sync_count * (int64_t)sizeof(int64_t), map.sync_positions);
}

static bool read_copy(struct request *req, struct region file, struct buffer *first_bytes,
                      struct copy_track *copy)
{
    if (!take_map(req, &file, &copy->map))
        return false;
    if (!mp4_track_open(req, &file, NULL, first_bytes, &copy->mp4))
        return false;
    if (!copy->mp4 || copy->mp4->count != copy->map.sample_count ||
        copy->mp4->sync_count != copy->map.sync_count)
        return error_set(&req->error, EREFUSED,
                         "its packets don't survive a stream copy; re-encode it with "
                         "`gopfs pack --codec h264`");
    return true;
}

/* The track is the copy's, except in what it says of the original. */
static void describe_original(struct copy_track *copy)
{
    const struct remux_map *map = &copy->map;
    struct track *track = &copy->track;
    *track = *copy->mp4;
    track->ops = &copy_ops;
    track->cost += sizeof *copy + (size_t)map->sync_count * sizeof *map->sync_positions +
                   (size_t)(cache_limit(track->media.source->io->cache) / MOST_OPEN_COPIES);
    track->clock = (struct track_clock){.origin = track_packet(copy->mp4, 0).pts,
                                        .tick = map->time_base_num,
                                        .base = map->first_pts};
    track->plain_mp4 = false;
    track->in_cache = true;
    track->lost_audio = *map->lost_audio ? map->lost_audio : NULL;
}

struct track *copy_track_open(struct request *req, const struct region *bytes, struct digest id,
                              struct buffer *first_bytes)
{
    struct copy_track *copy = allocate(1, sizeof *copy, &req->error);
    if (!copy)
        return NULL;
    struct source *file = find_or_make(req, *bytes, id);
    if (!file)
        goto fail;
    if (!read_copy(req, *region_of(file), first_bytes, copy))
        goto fail;
    source_release(file);
    describe_original(copy);
    return &copy->track;

fail:
    source_release(file);
    destroy(&copy->track);
    return NULL;
}
